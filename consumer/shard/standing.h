/* How far a deployment has decided each input partition, by the journal's headers or else the
 * group's stamped offsets. A zeroed standing is empty and ready. */
#ifndef CONSUMER_SHARD_STANDING_H
#define CONSUMER_SHARD_STANDING_H

#include "consumer/shard/journal_summary.h"
#include "consumer/shard/stamp.h"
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
    struct reread reread;
};

struct standing {
    struct journal_summary journal;
    struct survey survey; /* made after the positions were read */
    /* Only its topics, and the gaps of all shards. The topics are the inputs in order, the engine
     * topic, the verdict topic, and then any others; every place here is numbered by them. An
     * output that was re-created has a gap, even if nobody has accepted it yet. */
    struct journal_header names;
    uint32_t input_count;
    uint32_t engine_topic;
    uint32_t verdict_topic;
    struct standing_partition *partitions; /* of all inputs, in order */
    size_t partition_count;
    size_t *input_starts; /* where each input's partitions start, and where the last one's end */
    uint32_t shard_count; /* the greatest that anything stored names; 0 if nothing does */
};

/* A second call reads on in the journal, and works out the rest anew. */
bool standing_read(struct standing *standing, struct log *log, const struct topology *topology,
                   struct error *error);
void standing_free(struct standing *standing);

const char *standing_topic_name(const struct standing *standing, uint32_t topic);
struct survey_range standing_range(const struct standing *standing, uint32_t topic,
                                   int32_t partition);
/* When an output was last found to be re-created, or 0. */
int64_t standing_replaced_ms(const struct standing *standing, uint32_t topic);

/* The index in `partitions`, or -1 if the place is in no input partition. */
ptrdiff_t standing_index(const struct standing *standing, struct place place);
/* Reads the place in a record's header. False if it has none, or in a topic that `names` lacks. */
bool standing_header_place(const struct standing *standing, const struct record *record,
                           const char *header, struct place *place);
/* The index of the input partition that an output record names as its source, or -1. */
ptrdiff_t standing_source(const struct standing *standing, const struct record *record,
                          struct place *source);

#endif
