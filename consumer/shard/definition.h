/* The settings that a generation is bound to: they go into its journal records, and an instance
 * whose own differ must not decide with its entries. */
#ifndef CONSUMER_SHARD_DEFINITION_H
#define CONSUMER_SHARD_DEFINITION_H

#include "consumer/shard/shard.h"

/* Sets the shard count, routing, namespaces, engine topic and cluster, and each topic's id.
 * An id that the survey does not have stays as it was. */
void definition_write(struct journal_header *header, const struct shard_settings *settings,
                      const struct survey *survey);

/* Whether the header knew no topic of this name, or another one than the survey does. */
bool definition_topic_replaced(const struct journal_header *header, const struct survey *survey,
                               const char *name);

/* False, with EXIT_OPERATOR, if the settings need a rebuild first. */
bool definition_check(const struct journal_header *header, const struct shard_settings *settings,
                      struct error *error);

/* The part of that which concerns keys. The error has the cause alone. */
bool definition_check_keys(const struct journal_header *header, const struct rules *rules,
                           struct error *error);

/* False, with EXIT_USAGE, unless the shard count divides each input's partition count. */
bool definition_check_partitions(const struct topology *topology, const struct survey *survey,
                                 struct error *error);

/* A new deployment's id. */
struct journal_id definition_new_id(void);

#endif
