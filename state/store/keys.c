#include "state/store/keys.h"

#include "state/base/must.h"

#include <stdlib.h>

enum {
    /* Entries whose index lines are fetched from memory side by side. */
    GROUP_ENTRIES = 64,
    /* Each label that a slot can tell apart costs a bit of the hash. With this many bits more than
     * it takes to count a run's entries, a slot has room for several labels a run. */
    HASH_BITS_ABOVE_RUN = 22,
};

struct keys_summary keys_empty_summary(struct keys_limits limits) {
    unsigned bits = INDEX_HASH_BITS_MIN;
    while (bits < INDEX_HASH_BITS_MAX && limits.run_entries >> (bits - HASH_BITS_ABOVE_RUN) > 1) {
        bits++;
    }
    return (struct keys_summary){.hash_bits = bits, .open_run = 1};
}

struct keys_summary keys_summarize(const struct keys *keys) {
    struct keys_summary summary = {
        .hash_bits = keys->hash_bits,
        .horizon_ms = keys->horizon_ms,
        .open_run = keys->open->run,
        .hash_count = index_hash_count(keys->index),
    };
    for (size_t label = 0; label < keys->cohort_end; label++) {
        summary.cohort_count += keys->cohorts[label].run.number != 0;
    }
    return summary;
}

static uint32_t add_cohort(struct keys *keys, struct cohort cohort) {
    uint32_t label = index_acquire_label(keys->index);
    if (label >= keys->cohort_end) {
        size_t end = 2 * (size_t)label;
        keys->cohorts = must_resize(keys->cohorts, end, sizeof cohort);
        memset(keys->cohorts + keys->cohort_end, 0, (end - keys->cohort_end) * sizeof cohort);
        keys->cohort_end = end;
    }
    keys->cohorts[label] = cohort;
    keys->collision_count += cohort.collision_count;
    return label;
}

void keys_retire(struct keys *keys, uint32_t label) {
    index_retire_label(keys->index, label);
    keys->collision_count -= keys->cohorts[label].collision_count;
    keys->cohorts[label] = (struct cohort){0};
}

static void load_cohort(void *context, const struct cohort *cohort, const uint64_t *hashes,
                        size_t count) {
    struct keys *keys = context;
    uint32_t label = add_cohort(keys, *cohort);
    for (size_t i = 0; i < count; i++) {
        if (i % GROUP_ENTRIES == 0) {
            index_make_room(keys->index, GROUP_ENTRIES);
        }
        if (i + GROUP_ENTRIES / 4 < count) {
            index_prefetch(keys->index, hashes[i + GROUP_ENTRIES / 4]);
        }
        index_put(keys->index, hashes[i], label);
    }
}

static void open_run(struct keys *keys, uint64_t run) {
    keys->open = &keys->tables[run % keys->limits.table_count];
    table_reset(keys->open, run, keys->limits.run_entries);
    memset(keys->open_labels, 0, sizeof keys->open_labels);
}

static void forget_fetched(struct keys *keys) {
    table_reset(&keys->fetched, keys->open->run, keys->limits.run_entries);
}

bool keys_load(struct keys *keys, const struct database *database, struct keys_limits limits,
               struct keys_summary summary, struct failure *failure) {
    *keys = (struct keys){
        .database = database,
        .limits = limits,
        .hash_bits = summary.hash_bits,
        .horizon_ms = summary.horizon_ms,
        .index = index_create(summary.hash_bits, summary.hash_count, summary.cohort_count),
        .tables = must_allocate(limits.table_count, sizeof *keys->tables),
    };
    open_run(keys, summary.open_run);
    forget_fetched(keys);
    return run_delete_from(database, summary.open_run, failure) &&
           run_visit_cohorts(database, summary.open_run, keys->hash_bits, load_cohort, keys,
                             failure);
}

void keys_free(struct keys *keys) {
    for (size_t i = 0; i < keys->limits.table_count; i++) {
        table_free(&keys->tables[i]);
    }
    free(keys->tables);
    table_free(&keys->fetched);
    index_destroy(keys->index);
    free(keys->cohorts);
    *keys = (struct keys){0};
}

bool keys_seal(struct keys *keys, struct failure *failure) {
    if (keys->open->count == 0) {
        return true;
    }
    struct cohort *cohorts[RUN_COHORTS_MAX] = {0};
    for (size_t i = 0; i < RUN_COHORTS_MAX; i++) {
        if (keys->open_labels[i] != INDEX_NO_LABEL) {
            cohorts[i] = &keys->cohorts[keys->open_labels[i]];
        }
    }
    if (!run_write(keys->database, keys->open, keys->hash_bits, cohorts, failure)) {
        return false;
    }
    open_run(keys, keys->open->run + 1);
    /* The last entry of a run may cross the limit, and bring others with its hash along. */
    table_reserve(keys->open, keys->limits.run_entries + GROUP_ENTRIES,
                  keys->limits.run_bytes + ENTRY_BYTES_MAX);
    return true;
}

static bool full(const struct keys *keys, const struct table *table) {
    return table->count >= keys->limits.run_entries || table->log.size >= keys->limits.run_bytes;
}

const struct table *keys_recent(const struct keys *keys, uint64_t run) {
    const struct table *table = &keys->tables[run % keys->limits.table_count];
    return table->run == run ? table : NULL;
}

const struct table *keys_fetch(struct keys *keys, uint64_t hash, uint32_t label,
                               struct failure *failure) {
    struct run run = keys->cohorts[label].run;
    const struct table *recent = keys_recent(keys, run.number);
    if (recent != NULL) {
        return recent;
    }
    if (run.number < keys->fetched.run && table_next(&keys->fetched, hash, NULL) != NULL) {
        return &keys->fetched;
    }
    if (run.number >= keys->fetched.run || full(keys, &keys->fetched)) {
        forget_fetched(keys);
    }
    bool fetched = run_fetch(keys->database, run, hash, keys->hash_bits, &keys->fetched, failure);
    return fetched ? &keys->fetched : NULL;
}

/* An entry on its way into the open run. */
struct arrival {
    struct slice bytes;
    struct slice key;
    uint64_t hash;
    int64_t seen_ms;
    int64_t expiry_ms;
};

static uint32_t open_label(struct keys *keys, unsigned cohort) {
    if (keys->open_labels[cohort] == INDEX_NO_LABEL) {
        keys->open_labels[cohort] =
            add_cohort(keys, (struct cohort){.run.number = keys->open->run});
    }
    return keys->open_labels[cohort];
}

/* Leaves the open run with the live entries of other keys that share the arrival's hash, and
 * without an earlier one of its own key. Returns how long the arrival must be kept. */
static int64_t make_way(struct keys *keys, const struct table *earlier,
                        const struct arrival *arrival, bool *collides) {
    int64_t keep_ms = arrival->expiry_ms;
    bool renews = false;
    bool shares = false;
    for (struct table_item *item = NULL; (item = table_next(earlier, arrival->hash, item));) {
        bool same_key = slice_equal(table_key(earlier, item), arrival->key);
        bool live = item->keep_ms >= keys->horizon_ms;
        keep_ms = item->keep_ms > keep_ms ? item->keep_ms : keep_ms;
        renews |= same_key;
        shares |= live;
        if (earlier == keys->open) {
            item->shadowed = true;
            if (same_key) {
                table_supersede(keys->open, item);
            }
        } else if (!same_key && live) {
            struct table_item *copy =
                table_add(keys->open, arrival->hash, table_bytes(earlier, item), item->keep_ms);
            copy->held = item->held;
            copy->shadowed = true;
            copy->cohort = RUN_COHORTS_MAX;
        }
    }
    *collides = shares && !renews;
    return keep_ms;
}

static bool add_arrival(struct keys *keys, const struct arrival *arrival, struct failure *failure) {
    if (full(keys, keys->open) && !keys_seal(keys, failure)) {
        return false;
    }
    int64_t keep_ms = arrival->expiry_ms;
    unsigned cohort = run_cohort_of(arrival->seen_ms, keep_ms);
    uint32_t before = index_put(keys->index, arrival->hash, open_label(keys, cohort));
    if (before != INDEX_NO_LABEL) {
        const struct table *earlier = keys_fetch(keys, arrival->hash, before, failure);
        if (earlier == NULL) {
            return false;
        }
        bool collides = false;
        keep_ms = make_way(keys, earlier, arrival, &collides);
        cohort = run_cohort_of(arrival->seen_ms, keep_ms);
        uint32_t label = open_label(keys, cohort);
        index_put(keys->index, arrival->hash, label);
        keys->cohorts[label].collision_count += collides;
        keys->collision_count += collides;
    }
    struct table_item *item = table_add(keys->open, arrival->hash, arrival->bytes, keep_ms);
    item->cohort = cohort;
    item->held = keep_ms > arrival->expiry_ms;
    return true;
}

/* Takes up to GROUP_ENTRIES entries off the front, and returns their number. */
static size_t take_arrivals(const struct keys *keys, struct slice *entries,
                            struct arrival *arrivals) {
    size_t count = 0;
    struct entry entry;
    for (const uint8_t *start = entries->data;
         count < GROUP_ENTRIES && entries->size > 0 && entry_decode(entries, &entry);
         start = entries->data) {
        uint64_t hash = keys_short_hash(keys, entry_hash(entry.key));
        index_prefetch(keys->index, hash);
        table_prefetch(keys->open, hash, count, (size_t)(entries->data - start));
        arrivals[count++] = (struct arrival){
            .bytes = {start, (size_t)(entries->data - start)},
            .key = entry.key,
            .hash = hash,
            .seen_ms = entry.seen_ms,
            .expiry_ms = entry.expiry_ms,
        };
    }
    return count;
}

bool keys_add(struct keys *keys, struct slice entries, struct failure *failure) {
    while (entries.size > 0) {
        struct arrival arrivals[GROUP_ENTRIES];
        size_t count = take_arrivals(keys, &entries, arrivals);
        if (count == 0) {
            return database_damaged(keys->database, "an entry to remember", failure);
        }
        index_make_room(keys->index, count);
        for (size_t i = 0; i < count; i++) {
            if (!add_arrival(keys, &arrivals[i], failure)) {
                return false;
            }
        }
    }
    /* Emptied between batches, it seldom fills between a lookup and its renewal. */
    if (keys->fetched.count > keys->limits.run_entries / 16) {
        forget_fetched(keys);
    }
    return true;
}

uint64_t keys_memory_bytes(const struct keys *keys) {
    uint64_t bytes = index_memory_bytes(keys->index) + table_memory_bytes(&keys->fetched) +
                     keys->cohort_end * sizeof *keys->cohorts;
    for (size_t i = 0; i < keys->limits.table_count; i++) {
        bytes += table_memory_bytes(&keys->tables[i]);
    }
    return bytes;
}
