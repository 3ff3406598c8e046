/* A store's slow work, each kind on a thread of its own while it lasts: saving the state, and
 * sweeping runs through the compaction filter. The store's thread starts both and collects them.
 *
 * Only what expired before the horizon of the durable state is dropped, since a crash goes back to
 * that one.
 */
#ifndef STATE_STORE_UPKEEP_H
#define STATE_STORE_UPKEEP_H

#include "state/store/saved.h"

struct upkeep;

/* `durable` and the keys' open run are what the store opened at. The filter's horizon follows the
 * durable one from here on. In the `foreground` there are no threads. */
struct upkeep *upkeep_create(struct keys *keys, const struct saved_state *durable,
                             _Atomic int64_t *filter_horizon_ms, bool foreground);
/* Waits for a save under way, and cuts a sweep short. */
void upkeep_destroy(struct upkeep *upkeep);

/* False, and nothing starts, while the last save is not collected. */
bool upkeep_start_save(struct upkeep *upkeep, struct slice checkpoint, int64_t mark);
/* Waits for the work under way. The keys do not change. */
void upkeep_wait(struct upkeep *upkeep);
/* Takes in work that has ended, retires cohorts that expired, and starts a sweep once it is worth
 * its cost or, if `thorough`, once there is anything to drop. Never waits for a thread. */
bool upkeep_collect(struct upkeep *upkeep, bool thorough, struct failure *failure);

/* RocksDB's part of the figures, as of the last work collected. */
struct store_figures upkeep_figures(const struct upkeep *upkeep);

#endif
