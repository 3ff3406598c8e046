/* The memory tier: an index from each key's short hash to a run, and the newest runs as tables.
 *
 * The newest run that has a hash holds every live entry with that hash, because adding an entry
 * brings the others along. So the index needs one slot a hash, however often a key is renewed, and
 * a lookup reads one bucket at most. Keys are compared whole there.
 */
#ifndef STATE_STORE_KEYS_H
#define STATE_STORE_KEYS_H

#include "state/store/index.h"
#include "state/store/run.h"

struct keys_limits {
    size_t run_entries;
    size_t run_bytes;
    size_t table_count;
};

struct keys {
    const struct database *database;
    struct keys_limits limits;
    unsigned hash_bits;
    int64_t horizon_ms;
    struct index *index;
    struct cohort *cohorts; /* by label; run number 0 where there is none */
    size_t cohort_end;
    uint64_t collision_count;

    struct table *tables; /* by run number, modulo their count */
    struct table *open;   /* the run being gathered */
    uint32_t open_labels[RUN_COHORTS_MAX];
    /* What was read from RocksDB lately, as a renewal follows its lookup. It serves the runs before
     * `fetched.run`, whose hashes cannot have moved since it was emptied. */
    struct table fetched;
};

/* What the saved state says of the keys. */
struct keys_summary {
    unsigned hash_bits;
    int64_t horizon_ms;
    uint64_t open_run; /* from 1 */
    uint64_t hash_count;
    uint64_t cohort_count;
};

/* Of a store that has never held a key. */
struct keys_summary keys_empty_summary(struct keys_limits limits);
struct keys_summary keys_summarize(const struct keys *keys);

/* Reads the runs before the open one, and deletes any others. keys_free() follows either way. */
bool keys_load(struct keys *keys, const struct database *database, struct keys_limits limits,
               struct keys_summary summary, struct failure *failure);
void keys_free(struct keys *keys);

/* A failure leaves some of them added. */
bool keys_add(struct keys *keys, struct slice entries, struct failure *failure);
/* Writes the open run, unless it is empty, and opens the next. */
bool keys_seal(struct keys *keys, struct failure *failure);
/* Takes a cohort out of the index. */
void keys_retire(struct keys *keys, uint32_t label);

static inline uint64_t keys_short_hash(const struct keys *keys, uint64_t hash) {
    return hash >> (64 - keys->hash_bits);
}

/* NULL if the run is only in RocksDB. */
const struct table *keys_recent(const struct keys *keys, uint64_t run);
/* A table with the entries that have this short hash, and its label. NULL after a failure. */
const struct table *keys_fetch(struct keys *keys, uint64_t hash, uint32_t label,
                               struct failure *failure);

uint64_t keys_memory_bytes(const struct keys *keys);

#endif
