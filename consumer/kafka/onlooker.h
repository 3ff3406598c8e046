/* Looks at a deployment that it knows only by its journal. It changes nothing and fences nobody. */
#ifndef CONSUMER_KAFKA_ONLOOKER_H
#define CONSUMER_KAFKA_ONLOOKER_H

#include "consumer/kafka/cluster.h"
#include "consumer/kafka/journal_tip.h"

struct onlooker {
    struct journal_tip *tips; /* one a shard */
    uint32_t shard_count;
    /* Taken after the tips, of the inputs given, or else of all that the journal has read. */
    struct survey survey;
    struct topology topology;
};

/* Of `topology`, only the journal is needed. Call onlooker_free() whatever the result. */
bool onlooker_look(struct onlooker *onlooker, const struct kafka_settings *settings,
                   const struct topology *topology, struct error *error);
void onlooker_free(struct onlooker *onlooker);

/* Offsets of a shard's partitions that are not decided yet, or -1 if an input is missing. */
int64_t onlooker_input_lag(const struct onlooker *onlooker, uint32_t shard);

#endif
