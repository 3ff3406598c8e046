/* What a store opens at, in RocksDB's `default` column family. docs/formats.md gives the bytes.
 *
 * Runs are made durable first, and the state that counts them after. The open run is saved as its
 * tail: one piece a save, with the entries since the last. A quiet store so uses up no runs.
 */
#ifndef STATE_STORE_SAVED_H
#define STATE_STORE_SAVED_H

#include "state/store/keys.h"

/* It owns its checkpoint. */
struct saved_state {
    struct keys_summary keys;
    int64_t mark;
    uint64_t tail_count;
    struct buffer checkpoint;
};

/* Leaves `state` as it is if nothing was ever saved. Appends the tail's entries to `tail`. */
bool saved_read(const struct database *database, struct saved_state *state, struct buffer *tail,
                struct failure *failure);

/* Waits until it is durable. `piece`, unless empty, is the last of the state's tail. The state
 * saved before had `old_tail_count` pieces. */
bool saved_write(const struct database *database, const struct saved_state *state,
                 struct slice piece, uint64_t old_tail_count, struct failure *failure);

#endif
