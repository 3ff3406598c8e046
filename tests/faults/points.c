/* Where the fault points are: around the calls that a shard makes on its log and its store. */
#include "consumer/kafka/kafka_log.h"
#include "state/base/must.h"
#include "state/store/store.h"
#include "tests/faults/fault.h"
#include "tests/faults/wrap.h"

#include <stdlib.h>
#include <string.h>

WRAP(kafka_log_open);
WRAP(kafka_log_close);
WRAP(store_apply);
WRAP(rd_kafka_produceva);
WRAP(rd_kafka_init_transactions);
WRAP(rd_kafka_send_offsets_to_transaction);
WRAP(rd_kafka_commit_transaction);

enum {
    FLUSH_TIMEOUT_MS = 5000
};

struct transaction {
    bool counts; /* it carries input records or a rebuild */
    bool decided;
    bool failed;
    bool claims;
    bool founds;
};

struct watcher {
    struct log_calls calls; /* first, so that a log's `calls` lead back here */
    const struct log_calls *real;
    const char *journal;
    bool reads_input;
    struct transaction transaction; /* the open one, or else the next */
};

/* librdkafka and the store are called with no log at hand, but on its thread. */
static _Thread_local rd_kafka_t *sending_producer;
static _Thread_local bool next_produce_fails;
static _Thread_local bool next_apply_counts;

static struct watcher *watcher_of(const struct log *log) {
    return (struct watcher *)log->calls;
}

/* Whether the step is to fail. */
static bool reach(enum fault_point point) {
    if (!fault_due(point)) {
        return false;
    }
    /* Records that die in the producer's queue would leave nothing for recovery to undo. */
    if ((point == FAULT_SEND || point == FAULT_JOURNALED) && sending_producer != NULL) {
        rd_kafka_flush(sending_producer, FLUSH_TIMEOUT_MS);
    }
    return fault_fire();
}

static enum log_status injected_failure(struct log *log) {
    error_write(&log->error, EXIT_FAILED, "an injected failure");
    return LOG_RETRY;
}

static bool watch_confirm(struct log *log, uint32_t shard) {
    return !reach(FAULT_FOLLOWED) && watcher_of(log)->real->confirm(log, shard);
}

static enum log_status watch_fence(struct log *log, uint32_t shard) {
    struct watcher *watcher = watcher_of(log);
    watcher->transaction = (struct transaction){0};
    if (reach(FAULT_BEFORE_FENCE)) {
        return injected_failure(log);
    }
    const enum log_status status = watcher->real->fence(log, shard);
    return status == LOG_OK && reach(FAULT_FENCED) ? injected_failure(log) : status;
}

static enum log_status watch_assign(struct log *log, struct log_cursor *cursors, size_t count) {
    struct watcher *watcher = watcher_of(log);
    watcher->reads_input = count > 0 && strcmp(cursors[0].topic, watcher->journal) != 0;
    return watcher->real->assign(log, cursors, count);
}

static enum log_status watch_read(struct log *log, struct arena *arena, struct record *records,
                                  size_t count_max, int wait_ms, size_t *count) {
    struct watcher *watcher = watcher_of(log);
    next_apply_counts = false;
    const enum log_status status =
        watcher->real->read(log, arena, records, count_max, wait_ms, count);
    if (status != LOG_OK || *count == 0 || !watcher->reads_input) {
        return status;
    }
    watcher->transaction.counts = true;
    return reach(FAULT_READ) ? injected_failure(log) : LOG_OK;
}

static enum log_status watch_begin(struct log *log, const struct log_offset *offsets,
                                   size_t count) {
    struct watcher *watcher = watcher_of(log);
    sending_producer = NULL;
    const enum log_status status = watcher->real->begin(log, offsets, count);
    const bool fails = status == LOG_OK && watcher->transaction.counts && reach(FAULT_BEGUN);
    return fails ? injected_failure(log) : status;
}

static void note_journal_record(struct transaction *transaction, struct slice value) {
    struct journal_header header = {0};
    struct journal_part part;
    must(journal_decode(value, &header, &part) == JOURNAL_DECODED);
    transaction->claims |= header.kind == JOURNAL_CLAIM;
    transaction->founds |= header.kind == JOURNAL_BATCH && header.sequence == 1;
    const bool rebuilds = header.kind == JOURNAL_REBUILD || header.kind == JOURNAL_COMPLETION;
    journal_header_free(&header);
    if (rebuilds && !transaction->counts) {
        transaction->counts = true;
        transaction->failed = reach(FAULT_BEGUN);
    }
}

static void watch_send(struct log *log, const struct log_message *message) {
    struct watcher *watcher = watcher_of(log);
    struct transaction *transaction = &watcher->transaction;
    if (message->topic == LOG_JOURNAL) {
        note_journal_record(transaction, message->value);
    }
    if (transaction->counts) {
        transaction->failed |= !transaction->decided && reach(FAULT_DECIDED);
        transaction->decided = true;
        next_produce_fails = reach(FAULT_SEND);
    }
    watcher->real->send(log, message);
}

static enum log_status watch_commit(struct log *log, struct log_receipt *receipt) {
    struct watcher *watcher = watcher_of(log);
    const struct transaction transaction = watcher->transaction;
    watcher->transaction = (struct transaction){0};
    if (transaction.failed || (transaction.counts && reach(FAULT_JOURNALED))) {
        return injected_failure(log);
    }
    const enum log_status status = watcher->real->commit(log, receipt);
    if (status != LOG_OK) {
        return status;
    }
    if ((transaction.claims && reach(FAULT_CLAIMED)) ||
        (transaction.founds && reach(FAULT_FOUNDED)) ||
        (transaction.counts && reach(FAULT_COMMITTED))) {
        return injected_failure(log);
    }
    next_apply_counts = transaction.counts;
    return LOG_OK;
}

struct log *__wrap_kafka_log_open(struct cluster *cluster, struct election *election,
                                  struct error *error) {
    struct log *log = __real_kafka_log_open(cluster, election, error);
    if (log == NULL) {
        return NULL;
    }
    struct watcher *watcher = must_allocate(1, sizeof *watcher);
    watcher->real = log->calls;
    watcher->journal = cluster_topology(cluster)->journal;
    watcher->calls = *log->calls;
    watcher->calls.confirm = watch_confirm;
    watcher->calls.fence = watch_fence;
    watcher->calls.assign = watch_assign;
    watcher->calls.read = watch_read;
    watcher->calls.begin = watch_begin;
    watcher->calls.send = watch_send;
    watcher->calls.commit = watch_commit;
    log->calls = &watcher->calls;
    return log;
}

void __wrap_kafka_log_close(struct log *log) {
    struct watcher *watcher = log != NULL ? watcher_of(log) : NULL;
    __real_kafka_log_close(log);
    free(watcher);
}

enum store_status __wrap_store_apply(struct store *store, const struct store_batch *batch) {
    const enum store_status status = __real_store_apply(store, batch);
    if (status == STORE_OK && next_apply_counts) {
        reach(FAULT_APPLIED);
    }
    next_apply_counts = false;
    return status;
}

rd_kafka_error_t *__wrap_rd_kafka_produceva(rd_kafka_t *producer, const rd_kafka_vu_t *fields,
                                            size_t count) {
    sending_producer = producer;
    if (next_produce_fails) {
        next_produce_fails = false;
        return rd_kafka_error_new(RD_KAFKA_RESP_ERR__FAIL, "an injected failure");
    }
    return __real_rd_kafka_produceva(producer, fields, count);
}

rd_kafka_error_t *__wrap_rd_kafka_init_transactions(rd_kafka_t *producer, int timeout_ms) {
    fault_hang_if_fired();
    return __real_rd_kafka_init_transactions(producer, timeout_ms);
}

rd_kafka_error_t *__wrap_rd_kafka_send_offsets_to_transaction(
    rd_kafka_t *producer, const rd_kafka_topic_partition_list_t *offsets,
    const rd_kafka_consumer_group_metadata_t *group, int timeout_ms) {
    fault_hang_if_fired();
    return __real_rd_kafka_send_offsets_to_transaction(producer, offsets, group, timeout_ms);
}

rd_kafka_error_t *__wrap_rd_kafka_commit_transaction(rd_kafka_t *producer, int timeout_ms) {
    fault_hang_if_fired();
    return __real_rd_kafka_commit_transaction(producer, timeout_ms);
}
