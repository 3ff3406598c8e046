/* Which of the journal's batches still hold an entry that has not expired. Neighbouring batches are
 * merged into spans, so the answer takes fixed room and errs towards keeping more. */
#ifndef CONSUMER_SHARD_SPANS_H
#define CONSUMER_SHARD_SPANS_H

#include "state/format/wire.h"

/* With this many, the journal keeps about 3% more than it must. */
enum {
    SPANS_MAX = 64
};

struct journal_span {
    uint64_t sequence; /* of its first batch */
    int64_t offset;    /* of that batch's first record */
    int64_t expiry_ms; /* the latest of its entries */
};

struct spans {
    size_t count;
    struct journal_span items[SPANS_MAX];
};

/* Adds the newest batch, and forgets older ones that have expired by the horizon. */
void spans_add(struct spans *spans, struct journal_span batch, int64_t horizon_ms);

/* The oldest sequence still needed at this horizon; `otherwise` if none is. */
uint64_t spans_oldest_needed(const struct spans *spans, int64_t horizon_ms, uint64_t otherwise);

void spans_encode(struct buffer *out, const struct spans *spans);
void spans_decode(struct wire_reader *in, struct spans *spans);

#endif
