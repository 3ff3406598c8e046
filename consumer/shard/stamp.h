/* The metadata on the group offsets that the stage commits. A reset or another consumer wipes it,
 * which is how a rebuild knows offsets that it can trust:
 *
 *   order-dedup/1 topic=<id in hex> start=<offset> gaps=<count> cluster=<id>
 */
#ifndef CONSUMER_SHARD_STAMP_H
#define CONSUMER_SHARD_STAMP_H

#include "consumer/shard/log.h"

struct stamp {
    struct journal_id topic_id;
    int64_t start_offset; /* the position's */
    uint64_t gap_count;   /* accepted on this partition */
    char cluster_id[JOURNAL_NAME_BYTES];
};

/* The stamped group offset of a position. It borrows the topic's name from `header`. */
void stamp_offset(struct log_offset *offset, const struct journal_header *header,
                  const struct journal_position *position);

/* False if `text` is not a stamp. */
bool stamp_parse(const char *text, struct stamp *stamp);

#endif
