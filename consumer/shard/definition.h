/* The settings that a generation is bound to: they go into its journal records, and an instance
 * whose own differ must not decide with its entries. */
#ifndef CONSUMER_SHARD_DEFINITION_H
#define CONSUMER_SHARD_DEFINITION_H

#include "consumer/shard/shard.h"

/* Sets the shard count, routing, namespaces, engine topic and cluster, and each input's topic id.
 * An id that the survey does not have stays as it was. */
void definition_write(struct journal_header *header, const struct shard_settings *settings,
                      const struct survey *survey);

/* False, with EXIT_OPERATOR, if the settings need a rebuild first. */
bool definition_check(const struct journal_header *header, const struct shard_settings *settings,
                      struct error *error);

/* False, with EXIT_USAGE, unless the shard count divides each input's partition count. */
bool definition_check_partitions(const struct topology *topology, const struct survey *survey,
                                 struct error *error);

/* A new deployment's id. */
struct journal_id definition_new_id(void);

#endif
