/* What can become of a record. */
#ifndef CONSUMER_DECIDE_VERDICT_H
#define CONSUMER_DECIDE_VERDICT_H

#include "state/base/slice.h"

enum verdict {
    VERDICT_ACCEPTED,
    VERDICT_PASSED,
    VERDICT_DUPLICATE,
    VERDICT_CONFLICT,
    VERDICT_DEBOUNCED,
    VERDICT_PARTIAL,
    VERDICT_STALE,
    VERDICT_EXPIRED,
    VERDICT_MISROUTED,
    VERDICT_INVALID,
    VERDICT_COUNT,
};

static inline bool verdict_reaches_engine(enum verdict verdict) {
    return verdict == VERDICT_ACCEPTED || verdict == VERDICT_PASSED;
}

const char *verdict_name(enum verdict verdict);
/* False if `name` is no verdict's. */
bool verdict_parse(struct slice name, enum verdict *verdict);

#endif
