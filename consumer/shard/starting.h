/* Where reading starts when no position is stored. */
#ifndef CONSUMER_SHARD_STARTING_H
#define CONSUMER_SHARD_STARTING_H

#include "consumer/shard/shard.h"

/* One offset, not yet set, for each partition of each input. The caller frees them. */
struct log_offset *starting_partitions(const struct topology *topology, const struct survey *survey,
                                       size_t *count);

/* Sets each offset to where `start_at` points; to the earliest if it is unset. The survey must be
 * complete. */
enum log_status starting_offsets(struct log *log, const struct survey *survey,
                                 struct start_at start_at, struct log_offset *offsets,
                                 size_t count);

#endif
