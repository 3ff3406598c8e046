/* The headers that the stage puts on what it writes. */
#ifndef CONSUMER_SHARD_MARKING_H
#define CONSUMER_SHARD_MARKING_H

#include "consumer/order/record.h"
#include "state/base/arena.h"
#include "state/format/journal.h"

#define MARKING_SOURCE "dedup.source"
#define MARKING_VERDICT "dedup.verdict"
#define MARKING_REASON "dedup.reason"
#define MARKING_ORIGINAL "dedup.original"

/* A place as `topic:partition:offset`. */
struct slice marking_place_text(struct arena *arena, const char *topic, int32_t partition,
                                int64_t offset);

struct marking_place {
    char topic[JOURNAL_NAME_BYTES];
    int32_t partition;
    int64_t offset;
};

bool marking_parse_place(struct slice text, struct marking_place *place);

#endif
