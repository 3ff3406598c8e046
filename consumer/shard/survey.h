/* What the brokers said of a deployment's topics at one moment. A zeroed survey is empty and ready;
 * it owns its arrays. */
#ifndef CONSUMER_SHARD_SURVEY_H
#define CONSUMER_SHARD_SURVEY_H

#include "state/format/journal.h"

/* Both are -1 where the partition's leader did not answer. */
struct survey_range {
    int64_t low;
    int64_t high; /* the high watermark, which counts open transactions */
};

struct survey_topic {
    const char *name; /* the topology's */
    struct journal_id id;
    int32_t partition_count; /* 0 if the topic does not exist */
    struct survey_range *ranges;
};

struct survey {
    int64_t started_us; /* by the steady clock; all that it says is newer */
    char cluster_id[JOURNAL_NAME_BYTES];
    struct survey_topic *topics;
    size_t topic_count;
};

/* Adds a topic with unknown ranges. Earlier pointers to topics go stale. */
struct survey_topic *survey_add(struct survey *survey, const char *name, int32_t partition_count);
void survey_copy(struct survey *to, const struct survey *from);
void survey_free(struct survey *survey);

/* A topic that was not surveyed has no partitions. */
const struct survey_topic *survey_topic(const struct survey *survey, const char *name);
struct survey_range survey_range(const struct survey *survey, const char *name, int32_t partition);
/* Whether any of its partitions is known to have been written to. */
bool survey_topic_written(const struct survey *survey, const char *name);
/* Whether every partition's range is known. */
bool survey_complete(const struct survey *survey);

#endif
