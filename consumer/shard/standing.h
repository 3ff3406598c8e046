/* How far a deployment has decided each input partition, by the journal's headers or else the
 * group's stamped offsets. A zeroed standing is empty and ready. */
#ifndef CONSUMER_SHARD_STANDING_H
#define CONSUMER_SHARD_STANDING_H

#include "consumer/shard/journal_summary.h"
#include "consumer/shard/topology.h"

enum standing_source {
    STANDING_UNKNOWN,
    STANDING_ELSEWHERE, /* what is stored is of another cluster, or of a topic since re-created */
    STANDING_UNREAD,    /* the journal shows that it was added after the last batch */
    STANDING_JOURNAL,
    STANDING_STAMP,
};

struct standing_partition {
    enum standing_source source;
    struct journal_position position; /* at the earliest offset, unless stored */
    /* The outputs may name the offsets [reread_start, reread_end) twice, or mean other records. */
    int64_t reread_start;
    int64_t reread_end;
    int64_t reread_ms; /* when that was last accepted; 0 if never */
};

struct standing {
    struct journal_summary journal;
    struct survey survey; /* made after the positions were read */
    /* Only its topics and the gaps of all shards. The topics are the inputs in order, the engine
     * topic, the verdict topic, and then any others. Every place here is numbered by them. */
    struct journal_header names;
    uint32_t input_count;
    uint32_t engine_topic;
    uint32_t verdict_topic;
    struct standing_partition *partitions; /* of all inputs, in order */
    size_t partition_count;
    size_t *input_starts; /* where each input's partitions start, and where the last one's end */

    uint32_t shard_count; /* the greatest that anything stored names; 0 if nothing does */
    int64_t horizon_ms;   /* the least of the shards', or -1 unless the journal has them all */
    /* Whether that topic was re-created since the positions were stored. */
    bool engine_replaced;
    bool verdicts_replaced;
};

/* A second call reads on in the journal, and works out the rest anew. */
bool standing_read(struct standing *standing, struct log *log, const struct topology *topology,
                   struct error *error);
void standing_free(struct standing *standing);

/* The index in `partitions`, or -1 if the place is in no input partition. */
ptrdiff_t standing_index(const struct standing *standing, struct place place);
const char *standing_topic_name(const struct standing *standing, uint32_t topic);
struct survey_range standing_range(const struct standing *standing, uint32_t topic,
                                   int32_t partition);

/* Reads a place from a header's text. False if it is none, or in a topic that `names` lacks. */
bool standing_parse_place(const struct standing *standing, struct slice text, struct place *place);

static inline bool standing_is_stored(const struct standing_partition *partition) {
    return partition->source == STANDING_JOURNAL || partition->source == STANDING_STAMP;
}

#endif
