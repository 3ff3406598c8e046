#include "consumer/decide/verdict.h"

static const char *const names[VERDICT_COUNT] = {
    [VERDICT_ACCEPTED] = "accepted",   [VERDICT_PASSED] = "passed",
    [VERDICT_DUPLICATE] = "duplicate", [VERDICT_CONFLICT] = "conflict",
    [VERDICT_DEBOUNCED] = "debounced", [VERDICT_PARTIAL] = "partial",
    [VERDICT_STALE] = "stale",         [VERDICT_EXPIRED] = "expired",
    [VERDICT_MISROUTED] = "misrouted", [VERDICT_INVALID] = "invalid",
};

const char *verdict_name(enum verdict verdict) {
    return names[verdict];
}

bool verdict_parse(struct slice name, enum verdict *verdict) {
    for (enum verdict candidate = 0; candidate < VERDICT_COUNT; candidate++) {
        if (slice_equal(name, slice_of(names[candidate]))) {
            *verdict = candidate;
            return true;
        }
    }
    return false;
}
