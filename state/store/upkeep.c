#include "state/store/upkeep.h"

#include "state/base/must.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    /* A sweep rewrites the live runs that share a file with its own, so it waits until one entry
     * in this many can go. */
    SWEEP_SHARE = 32,
    /* Closing waits for one compaction of this many runs at most. */
    SWEEP_RUNS_MAX = 32,
    /* Runs this close are likely in one file, which two compactions would rewrite twice. */
    SWEEP_GAP_RUNS = 8,
    /* A slow store saves a file a run. So many are merged, to spare file descriptors. */
    MERGE_FILES = 8,
};

struct task {
    pthread_t thread;
    bool started; /* and not collected */
    bool joinable;
    atomic_bool ended;
    struct failure failure;
};

struct run_list {
    uint64_t *numbers;
    size_t count;
};

struct upkeep {
    struct keys *keys;
    const struct database *database;
    _Atomic int64_t *filter_horizon_ms;
    bool foreground;
    struct store_figures figures;

    struct task save;
    struct saved_state state; /* being saved, or else durable */
    struct buffer piece;
    uint64_t old_tail_count;
    size_t tail_bytes;

    struct task sweep;
    struct run_list sweeping;
    atomic_bool cancelled;
    struct run_list due;
    uint64_t due_entry_count;
    uint64_t held_entry_count;
    bool merge_is_due;

    uint64_t durable_run_end;
    uint64_t unmerged_run;
    size_t unmerged_file_count;
};

static void start_task(struct upkeep *upkeep, struct task *task, void *(*work)(void *)) {
    task->started = true;
    atomic_store(&task->ended, false);
    task->joinable = !upkeep->foreground && pthread_create(&task->thread, NULL, work, upkeep) == 0;
    if (!task->joinable) {
        work(upkeep);
    }
}

static void join_task(struct task *task) {
    if (task->joinable) {
        pthread_join(task->thread, NULL);
        task->joinable = false;
    }
}

/* True once for each task that has ended. */
static bool collect_task(struct task *task) {
    if (!task->started || !atomic_load(&task->ended)) {
        return false;
    }
    join_task(task);
    task->started = false;
    return true;
}

static void *run_save(void *context) {
    struct upkeep *upkeep = context;
    saved_write(upkeep->database, &upkeep->state, buffer_slice(&upkeep->piece),
                upkeep->old_tail_count, &upkeep->save.failure);
    atomic_store(&upkeep->save.ended, true);
    return NULL;
}

bool upkeep_start_save(struct upkeep *upkeep, struct slice checkpoint, int64_t mark) {
    if (upkeep->save.started) {
        return false;
    }
    struct saved_state *state = &upkeep->state;
    const struct table *open = upkeep->keys->open;
    upkeep->old_tail_count = state->tail_count;
    if (open->run != state->keys.open_run) {
        state->tail_count = 0;
        upkeep->tail_bytes = 0;
    }
    if (open->log.size > upkeep->tail_bytes) {
        buffer_append(&upkeep->piece, open->log.data + upkeep->tail_bytes,
                      open->log.size - upkeep->tail_bytes);
        upkeep->tail_bytes = open->log.size;
        state->tail_count++;
    }
    state->keys = keys_summarize(upkeep->keys);
    state->mark = mark;
    state->checkpoint.size = 0;
    buffer_append(&state->checkpoint, checkpoint.data, checkpoint.size);
    start_task(upkeep, &upkeep->save, run_save);
    return true;
}

static int compare_numbers(const void *left, const void *right) {
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

static void *run_sweep(void *context) {
    struct upkeep *upkeep = context;
    uint64_t *runs = upkeep->sweeping.numbers;
    size_t count = upkeep->sweeping.count;
    qsort(runs, count, sizeof *runs, compare_numbers);
    for (size_t first = 0, end = 1; first < count && !atomic_load(&upkeep->cancelled);
         first = end++) {
        while (end < count && runs[end] - runs[end - 1] <= SWEEP_GAP_RUNS &&
               runs[end] - runs[first] < SWEEP_RUNS_MAX) {
            end++;
        }
        if (!run_compact(upkeep->database, runs[first], runs[end - 1] + 1,
                         &upkeep->sweep.failure)) {
            break;
        }
    }
    atomic_store(&upkeep->sweep.ended, true);
    return NULL;
}

static void start_sweep(struct upkeep *upkeep) {
    free(upkeep->sweeping.numbers);
    upkeep->sweeping = upkeep->due;
    upkeep->due = (struct run_list){0};
    upkeep->due_entry_count = 0;
    upkeep->merge_is_due = false;
    start_task(upkeep, &upkeep->sweep, run_sweep);
}

static void make_due(struct upkeep *upkeep, uint64_t run) {
    struct run_list *due = &upkeep->due;
    due->numbers = must_resize(due->numbers, due->count + 1, sizeof run);
    due->numbers[due->count++] = run;
}

static void retire_expired(struct upkeep *upkeep) {
    struct keys *keys = upkeep->keys;
    upkeep->held_entry_count = 0;
    for (uint32_t label = 0; label < keys->cohort_end; label++) {
        const struct cohort *cohort = &keys->cohorts[label];
        upkeep->held_entry_count += cohort->entry_count;
        if (cohort->run.number != 0 && cohort->run.number < upkeep->state.keys.open_run &&
            cohort->keep_ms < upkeep->state.keys.horizon_ms) {
            make_due(upkeep, cohort->run.number);
            upkeep->due_entry_count += cohort->entry_count;
            keys_retire(keys, label);
        }
    }
}

static void plan_merge(struct upkeep *upkeep) {
    uint64_t end = upkeep->state.keys.open_run;
    upkeep->unmerged_file_count += end > upkeep->durable_run_end;
    upkeep->durable_run_end = end;
    if (upkeep->unmerged_file_count < MERGE_FILES) {
        return;
    }
    if (end - upkeep->unmerged_run <= 2 * MERGE_FILES) {
        for (uint64_t run = upkeep->unmerged_run; run < end; run++) {
            make_due(upkeep, run);
        }
        upkeep->merge_is_due = true;
    }
    upkeep->unmerged_run = end;
    upkeep->unmerged_file_count = 0;
}

static void measure(struct upkeep *upkeep) {
    upkeep->figures.disk_bytes = database_disk_bytes(upkeep->database);
    upkeep->figures.memory_bytes = database_memory_bytes(upkeep->database);
}

static void note_durable(struct upkeep *upkeep) {
    buffer_free(&upkeep->piece);
    upkeep->figures.durable_mark = upkeep->state.mark;
    atomic_store(upkeep->filter_horizon_ms, upkeep->state.keys.horizon_ms);
    retire_expired(upkeep);
    plan_merge(upkeep);
    measure(upkeep);
}

static bool succeeded(const struct task *task, struct failure *failure) {
    if (task->failure.status != STORE_OK) {
        *failure = task->failure;
    }
    return task->failure.status == STORE_OK;
}

bool upkeep_collect(struct upkeep *upkeep, bool thorough, struct failure *failure) {
    if (collect_task(&upkeep->save)) {
        if (!succeeded(&upkeep->save, failure)) {
            return false;
        }
        note_durable(upkeep);
    }
    if (collect_task(&upkeep->sweep)) {
        if (!succeeded(&upkeep->sweep, failure)) {
            return false;
        }
        measure(upkeep);
    }
    bool worthwhile = thorough || upkeep->merge_is_due ||
                      upkeep->due_entry_count >= upkeep->held_entry_count / SWEEP_SHARE;
    if (!upkeep->sweep.started && upkeep->due.count > 0 && worthwhile) {
        start_sweep(upkeep);
    }
    return true;
}

void upkeep_wait(struct upkeep *upkeep) {
    join_task(&upkeep->save);
    join_task(&upkeep->sweep);
}

struct upkeep *upkeep_create(struct keys *keys, const struct saved_state *durable,
                             _Atomic int64_t *filter_horizon_ms, bool foreground) {
    struct upkeep *upkeep = must_allocate(1, sizeof *upkeep);
    upkeep->keys = keys;
    upkeep->database = keys->database;
    upkeep->filter_horizon_ms = filter_horizon_ms;
    upkeep->foreground = foreground;
    upkeep->state = *durable;
    upkeep->state.checkpoint = (struct buffer){0};
    upkeep->tail_bytes = keys->open->log.size;
    upkeep->durable_run_end = upkeep->unmerged_run = durable->keys.open_run;
    note_durable(upkeep);
    return upkeep;
}

void upkeep_destroy(struct upkeep *upkeep) {
    if (upkeep != NULL) {
        atomic_store(&upkeep->cancelled, true);
        upkeep_wait(upkeep);
        buffer_free(&upkeep->state.checkpoint);
        buffer_free(&upkeep->piece);
        free(upkeep->sweeping.numbers);
        free(upkeep->due.numbers);
        free(upkeep);
    }
}

struct store_figures upkeep_figures(const struct upkeep *upkeep) {
    return upkeep->figures;
}
