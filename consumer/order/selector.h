/* A place in a record, compiled: a JSON Pointer, `./x`, `tag:N`, `header:NAME`, `record-key` or
 * `topic`, or several of them as `a|b`. Constant once made. */
#ifndef CONSUMER_ORDER_SELECTOR_H
#define CONSUMER_ORDER_SELECTOR_H

#include "state/base/arena.h"
#include "state/base/error.h"

enum selector_kind {
    SELECTOR_POINTER,
    SELECTOR_RELATIVE, /* a pointer from the element of `each` */
    SELECTOR_TAG,
    SELECTOR_HEADER,
    SELECTOR_RECORD_KEY,
    SELECTOR_TOPIC,
};

struct selector_step {
    struct slice name;
    uint64_t name_hash;
    uint32_t index; /* the name as an array index, or UINT32_MAX */
};

/* One alternative. */
struct selector_source {
    enum selector_kind kind;
    struct slice spelling;
    const struct selector_step *steps;
    size_t step_count;
    uint32_t tag;
    struct slice header;
};

struct selector {
    const char *spelling;
    const struct selector_source *sources;
    size_t source_count;
};

/* All that `selector` points to lives in `arena`. The error says what was expected. */
bool selector_parse(const char *text, struct arena *arena, struct selector *selector,
                    struct error *error);

#endif
