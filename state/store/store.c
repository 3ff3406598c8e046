#include "state/store/store.h"

#include "state/base/directory.h"
#include "state/base/logger.h"
#include "state/base/must.h"
#include "state/store/upkeep.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
    MEMORY_BYTES_DEFAULT = 96 << 20,
    RUN_ENTRIES_MAX = 65536,
    RUN_ENTRIES_MIN = 1024,
    /* A run ends early when its entries are longer than this on average. */
    RUN_BYTES_AN_ENTRY = 80,
    RUN_BYTES_MIN = 64 << 10,
    /* With its item and its chain. */
    TABLE_BYTES_AN_ENTRY = 112,
    TABLE_COUNT = 5,
    /* Tables get half the memory, and RocksDB's three write buffers the rest. */
    WRITE_BUFFER_SHARE = 6,
    /* What a restart reads again from the journal. */
    SAVE_INTERVAL_MS = 2000,
    /* An index move that no puts drive goes on as if each turn brought so many. */
    IDLE_PUTS = 512,
};

struct store_pool {
    size_t store_bytes;
    bool foreground;
};

struct store {
    struct keys keys;
    struct failure failure;
    struct database database;
    struct upkeep *upkeep;
    _Atomic int64_t filter_horizon_ms;

    /* The store's thread holds `keys_lock` to change the keys, and reads them without. A query
     * holds it while in memory, and `database_lock` throughout, which only a reset waits for. */
    pthread_mutex_t keys_lock;
    pthread_mutex_t database_lock;
    atomic_bool emptied; /* a reset has thrown keys away, and no batch has come since */

    struct buffer checkpoint;
    int64_t mark;
    bool changed;        /* since the last save began */
    int64_t save_due_ms; /* 0 until store_maintain() has seen a change */

    char *directory;
    struct store_pool pool;
    struct keys_limits limits;
};

struct store_pool *store_pool_create(const struct store_pool_options *options) {
    /* RocksDB keeps every file open, and the usual soft limit is 1,024. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    struct store_pool *pool = must_allocate(1, sizeof *pool);
    size_t bytes = options->memory_bytes > 0 ? options->memory_bytes : MEMORY_BYTES_DEFAULT;
    pool->store_bytes = bytes / (options->store_count > 0 ? options->store_count : 1);
    pool->foreground = options->foreground;
    return pool;
}

void store_pool_destroy(struct store_pool *pool) {
    free(pool);
}

static struct keys_limits choose_limits(const struct store_options *options) {
    size_t table_entries = options->pool->store_bytes / 2 / TABLE_BYTES_AN_ENTRY;
    size_t entries = options->run_entries;
    size_t table_count = TABLE_COUNT;
    if (entries == 0) {
        /* One more table holds what was fetched. */
        entries = RUN_ENTRIES_MAX;
        while (entries > RUN_ENTRIES_MIN && entries * (TABLE_COUNT + 1) > table_entries) {
            entries /= 2;
        }
        table_count = table_entries / entries > TABLE_COUNT ? table_entries / entries - 1 : 2;
    }
    size_t bytes = entries * RUN_BYTES_AN_ENTRY;
    return (struct keys_limits){entries, bytes > RUN_BYTES_MIN ? bytes : RUN_BYTES_MIN,
                                table_count};
}

/* The tail must come back as one run, whatever the limits were when it was saved. */
static bool replay_tail(struct store *store, struct slice tail) {
    store->keys.limits.run_bytes = SIZE_MAX;
    store->keys.limits.run_entries += tail.size;
    bool replayed = keys_add(&store->keys, tail, &store->failure);
    store->keys.limits = store->limits;
    return replayed;
}

static void unload(struct store *store) {
    upkeep_destroy(store->upkeep);
    store->upkeep = NULL;
    keys_free(&store->keys);
    database_close(&store->database);
    buffer_free(&store->checkpoint);
}

static bool load(struct store *store) {
    struct failure *failure = &store->failure;
    struct saved_state state = {.keys = keys_empty_summary(store->limits), .mark = -1};
    struct buffer tail = {0};
    failure->status = STORE_OK;
    atomic_store(&store->filter_horizon_ms, 0);
    bool loaded = database_open(&store->database, store->pool.store_bytes / WRITE_BUFFER_SHARE,
                                run_filters(&store->filter_horizon_ms), failure) &&
                  saved_read(&store->database, &state, &tail, failure) &&
                  keys_load(&store->keys, &store->database, store->limits, state.keys, failure) &&
                  replay_tail(store, buffer_slice(&tail));
    buffer_free(&tail);
    store->checkpoint = state.checkpoint;
    store->mark = state.mark;
    store->changed = false;
    store->save_due_ms = 0;
    if (!loaded) {
        unload(store);
        return false;
    }
    store->upkeep =
        upkeep_create(&store->keys, &state, &store->filter_horizon_ms, store->pool.foreground);
    return true;
}

static bool load_empty(struct store *store) {
    if (database_destroy(&store->database, &store->failure) && load(store)) {
        return true;
    }
    store->failure.status = STORE_FAILED;
    return false;
}

struct store *store_open(const struct store_options *options, struct error *error) {
    if (!directory_make(options->directory)) {
        error_write(error, EXIT_FAILED,
                    "state directory %s cannot be made: %s; choose another --state-dir",
                    options->directory, strerror(errno));
        return NULL;
    }
    struct store *store = must_allocate(1, sizeof *store);
    store->database.directory = store->directory = must_format("%s", options->directory);
    store->pool = *options->pool;
    store->limits = choose_limits(options);
    pthread_mutex_init(&store->keys_lock, NULL);
    pthread_mutex_init(&store->database_lock, NULL);
    bool loaded = load(store);
    if (!loaded && store->failure.status == STORE_CORRUPT) {
        logger_warning("%s; starting with an empty one", store->failure.error.text);
        loaded = load_empty(store);
    }
    if (!loaded) {
        *error = store->failure.error;
        store_close(store);
        return NULL;
    }
    return store;
}

void store_close(struct store *store) {
    if (store != NULL) {
        unload(store);
        pthread_mutex_destroy(&store->keys_lock);
        pthread_mutex_destroy(&store->database_lock);
        free(store->directory);
        free(store);
    }
}

static bool healthy(const struct store *store) {
    return store->failure.status == STORE_OK;
}

static bool is_empty(const struct store *store) {
    const struct keys *keys = &store->keys;
    return keys->open->run == 1 && keys->open->count == 0 && keys->horizon_ms == 0 &&
           store->mark == -1 && store->checkpoint.size == 0 && !store->changed;
}

enum store_status store_reset(struct store *store) {
    if (!healthy(store) || !is_empty(store)) {
        pthread_mutex_lock(&store->database_lock);
        store->emptied = true;
        unload(store);
        load_empty(store);
        pthread_mutex_unlock(&store->database_lock);
    }
    return store->failure.status;
}

enum store_status store_health(const struct store *store) {
    return store->failure.status;
}

const struct error *store_error(const struct store *store) {
    return &store->failure.error;
}

struct slice store_checkpoint(const struct store *store) {
    return buffer_slice(&store->checkpoint);
}

enum store_status store_apply(struct store *store, const struct store_batch *batch) {
    if (!healthy(store)) {
        return store->failure.status;
    }
    pthread_mutex_lock(&store->keys_lock);
    if (keys_add(&store->keys, batch->entries, &store->failure) &&
        batch->horizon_ms > store->keys.horizon_ms) {
        store->keys.horizon_ms = batch->horizon_ms;
    }
    pthread_mutex_unlock(&store->keys_lock);
    store->checkpoint.size = 0;
    buffer_append(&store->checkpoint, batch->checkpoint.data, batch->checkpoint.size);
    store->mark = batch->mark;
    store->emptied = false;
    store->changed = true;
    return store->failure.status;
}

void store_prefetch(const struct store *store, uint64_t hash) {
    if (healthy(store)) {
        index_prefetch(store->keys.index, keys_short_hash(&store->keys, hash));
    }
}

/* What expired is never found, so no answer depends on when it was dropped. */
static enum store_status find_live(const struct table *table, uint64_t short_hash, struct slice key,
                                   int64_t horizon_ms, struct entry *entry) {
    bool live = table_find(table, short_hash, key, entry) && entry->expiry_ms >= horizon_ms;
    return live ? STORE_OK : STORE_ABSENT;
}

enum store_status store_lookup(struct store *store, struct slice key, uint64_t hash,
                               struct entry *entry) {
    if (!healthy(store)) {
        return store->failure.status;
    }
    struct keys *keys = &store->keys;
    uint64_t short_hash = keys_short_hash(keys, hash);
    uint32_t label = index_find(keys->index, short_hash);
    if (label == INDEX_NO_LABEL) {
        return STORE_ABSENT;
    }
    const struct table *table = keys_fetch(keys, short_hash, label, &store->failure);
    return table != NULL ? find_live(table, short_hash, key, keys->horizon_ms, entry)
                         : store->failure.status;
}

static enum store_status query_keys(struct store *store, struct slice key, struct entry *entry) {
    const struct keys *keys = &store->keys;
    uint64_t short_hash = keys_short_hash(keys, entry_hash(key));
    pthread_mutex_lock(&store->keys_lock);
    int64_t horizon_ms = keys->horizon_ms;
    uint32_t label = index_find(keys->index, short_hash);
    struct run run = label != INDEX_NO_LABEL ? keys->cohorts[label].run : (struct run){0};
    const struct table *recent = label != INDEX_NO_LABEL ? keys_recent(keys, run.number) : NULL;
    enum store_status status =
        recent != NULL ? find_live(recent, short_hash, key, horizon_ms, entry) : STORE_ABSENT;
    pthread_mutex_unlock(&store->keys_lock);
    if (label != INDEX_NO_LABEL && recent == NULL) {
        struct table fetched = {0};
        struct failure failure = {0};
        table_reset(&fetched, run.number, 1);
        status = run_fetch(&store->database, run, short_hash, keys->hash_bits, &fetched, &failure)
                     ? find_live(&fetched, short_hash, key, horizon_ms, entry)
                     : failure.status;
        table_free(&fetched);
    }
    return status;
}

enum store_status store_query(struct store *store, struct slice key, struct entry *entry) {
    pthread_mutex_lock(&store->database_lock);
    bool usable = store->upkeep != NULL && !store->emptied;
    enum store_status status = usable ? query_keys(store, key, entry) : STORE_FAILED;
    pthread_mutex_unlock(&store->database_lock);
    return status;
}

static bool collect(struct store *store, bool thorough) {
    if (healthy(store)) {
        pthread_mutex_lock(&store->keys_lock);
        upkeep_collect(store->upkeep, thorough, &store->failure);
        index_make_room(store->keys.index, IDLE_PUTS);
        pthread_mutex_unlock(&store->keys_lock);
    }
    return healthy(store);
}

static bool wait_and_collect(struct store *store, bool thorough) {
    if (healthy(store)) {
        upkeep_wait(store->upkeep);
    }
    return collect(store, thorough);
}

static void start_save(struct store *store) {
    if (upkeep_start_save(store->upkeep, store_checkpoint(store), store->mark)) {
        store->changed = false;
        store->save_due_ms = 0;
    }
}

enum store_status store_maintain(struct store *store, int64_t now_ms) {
    if (healthy(store) && store->changed) {
        if (store->save_due_ms == 0) {
            store->save_due_ms = now_ms + SAVE_INTERVAL_MS;
        } else if (now_ms >= store->save_due_ms) {
            start_save(store);
        }
    }
    collect(store, false);
    return store->failure.status;
}

enum store_status store_flush(struct store *store) {
    if (wait_and_collect(store, false) && store->changed) {
        start_save(store);
        wait_and_collect(store, false);
    }
    return store->failure.status;
}

enum store_status store_compact(struct store *store) {
    if (healthy(store)) {
        store->changed |= store->keys.open->count > 0;
        pthread_mutex_lock(&store->keys_lock);
        keys_seal(&store->keys, &store->failure);
        pthread_mutex_unlock(&store->keys_lock);
    }
    if (store_flush(store) == STORE_OK && wait_and_collect(store, true)) {
        wait_and_collect(store, true);
    }
    return store->failure.status;
}

struct store_figures store_figures(const struct store *store) {
    if (store->upkeep == NULL) {
        return (struct store_figures){.durable_mark = -1};
    }
    struct store_figures figures = upkeep_figures(store->upkeep);
    figures.keys = index_hash_count(store->keys.index) + store->keys.collision_count;
    figures.memory_bytes += keys_memory_bytes(&store->keys);
    return figures;
}
