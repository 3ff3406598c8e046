/* A store as a decider's memory. */
#ifndef CONSUMER_SHARD_RECALL_H
#define CONSUMER_SHARD_RECALL_H

#include "consumer/decide/decider.h"
#include "state/store/store.h"

/* After a failed lookup, store_health() and store_error() say why. */
struct decider_memory recall_from(struct store *store);

#endif
