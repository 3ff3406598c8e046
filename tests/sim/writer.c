/* The writer interface on the broker in memory. */
#include "consumer/decide/reader.h"
#include "state/base/must.h"
#include "tests/sim/client.h"

#include <sys/param.h>

/* The value of a message, which the writer borrows, and the broker's copy of it. */
struct loan {
    struct slice borrowed;
    struct slice stored;
};

/* A real writer may put the bytes on the wire at any time until then. */
static void end_loans(struct client *client) {
    const struct loan *loans = (const struct loan *)client->loans.data;
    for (size_t i = 0; i < client->loans.size / sizeof *loans; i++) {
        if (!slice_equal(loans[i].borrowed, loans[i].stored)) {
            sim_violation(client->sim, "a value was altered while the writer borrowed it");
        }
    }
    client->loans.size = 0;
}

static bool is_fenced(const struct client *client) {
    return client->epoch != client->transactional_id->epoch;
}

static void drop(struct log_writer *writer, bool abort) {
    struct client *client = CLIENT_OF(writer);
    if (abort && client->transactional_id != NULL && !client->killed && !is_fenced(client)) {
        broker_end(client->transactional_id, false);
    }
    client->transactional_id = NULL;
    client->transaction = NULL;
    client->committing = false;
    end_loans(client);
}

static enum log_status fence(struct log_writer *writer, uint32_t shard, struct error *error) {
    struct client *client = CLIENT_OF(writer);
    struct broker *broker = &client->sim->broker;
    drop(writer, false);
    if (client->fails_next_fence) {
        client->fails_next_fence = false;
        return log_fail(LOG_RETRY, error, EXIT_FAILED, "the coordinator is not available");
    }
    enum log_status status = client_meet_faults(client, 1, error);
    if (status != LOG_OK) {
        return status;
    }
    client->transactional_id =
        broker_writer(broker, client->app, shard == LOG_REBUILD_SHARD ? WRITER_REBUILD : shard);
    broker_fence(broker, client->transactional_id);
    client->epoch = client->transactional_id->epoch;
    return client_meet_faults(client, 1, error);
}

static enum log_status meet_faults_as_writer(struct client *client, uint64_t rarity,
                                             struct error *error) {
    must(client->transactional_id != NULL);
    enum log_status status = client_meet_faults(client, rarity, error);
    if (status == LOG_OK && is_fenced(client)) {
        client->sim->result->events[EVENT_fenced]++;
        return log_fail(LOG_FENCED, error, EXIT_FAILED, "fenced");
    }
    return status;
}

static void add_offsets(struct client *client, const struct log_offset *offsets, size_t count) {
    struct transaction *transaction = client->transaction;
    struct log_offset *all = arena_allocate(&client->sim->broker.arena,
                                            (transaction->offset_count + count) * sizeof *all);
    for (size_t i = 0; i < transaction->offset_count; i++) {
        all[i] = transaction->offsets[i];
    }
    transaction->offsets = all;
    for (size_t i = 0; i < count; i++) {
        struct log_offset *added = &all[transaction->offset_count++];
        *added = offsets[i];
        added->topic = topic_names[broker_topic_index(offsets[i].topic)];
    }
}

static enum log_status begin(struct log_writer *writer, const struct log_offset *offsets,
                             size_t count, struct error *error) {
    struct client *client = CLIENT_OF(writer);
    struct broker *broker = &client->sim->broker;
    must(client->transaction == NULL);
    enum log_status status = meet_faults_as_writer(client, 1, error);
    if (status != LOG_OK) {
        return status;
    }
    client->transaction = broker_begin(broker, client->transactional_id, client->sim->now_us);
    client->transaction->app = client->app;
    add_offsets(client, offsets, count);
    client->send_status = LOG_OK;
    client->receipt = (struct log_receipt){.journal_first_offset = -1, .journal_last_offset = -1};
    memset(client->first_tags, 0xff, sizeof client->first_tags);
    return LOG_OK;
}

static void count_journal_record(uint64_t *events, struct slice value) {
    struct journal_header header = {0};
    struct journal_part part;
    must(journal_decode(value, &(struct journal_header){0}, &header, &part) != JOURNAL_DAMAGED);
    events[EVENT_delta] += part.delta;
    events[EVENT_format_1_batch] +=
        header.kind == JOURNAL_BATCH && header.format == JOURNAL_FORMAT_FIRST;
    journal_header_free(&header);
}

/* A bad record takes with it all that the transaction has for its partition. */
static bool is_refused(struct client *client, enum topic_index topic,
                       const struct log_message *message) {
    struct log_receipt *receipt = &client->receipt;
    uint32_t *first_tag = &client->first_tags[topic][message->partition];
    *first_tag = MIN(*first_tag, message->tag);
    bool too_large = message->value.size >
                     (topic == TOPIC_ENGINE ? ENGINE_VALUE_BYTES_MAX : VERDICT_VALUE_BYTES_MAX);
    bool too_late = message->timestamp_ms > sim_wall_ms(client->sim) + READER_AHEAD_MAX_MS;
    if (client->send_status == LOG_OK && client->sim->refuses_records &&
        message->topic != LOG_JOURNAL && (too_large || too_late)) {
        client->sim->result->events[EVENT_refusal]++;
        client->send_status = log_fail(LOG_REFUSED, &client->send_error, EXIT_FAILED, "refused");
        client->refused_partition = message->partition;
        receipt->refused_topic = message->topic;
        receipt->refusal = too_large ? LOG_TOO_LARGE : LOG_BAD_TIMESTAMP;
        receipt->refused_first_tag = *first_tag;
    }
    if (client->send_status == LOG_REFUSED && message->topic == receipt->refused_topic &&
        message->partition == client->refused_partition) {
        receipt->refused_last_tag = message->tag;
    }
    return client->send_status != LOG_OK;
}

static void send_message(struct log_writer *writer, const struct log_message *message) {
    struct client *client = CLIENT_OF(writer);
    must(client->transaction != NULL && !client->committing);
    if (client->send_status == LOG_OK) {
        client->send_status = meet_faults_as_writer(client, 10, &client->send_error);
    }
    enum topic_index topic = client->outputs[message->topic];
    if (is_refused(client, topic, message)) {
        return;
    }
    struct record record = {
        .key = message->key,
        .value = message->value,
        .headers = message->headers,
        .header_count = (uint32_t)message->header_count,
        .timestamp_ms =
            message->timestamp_ms != 0 ? message->timestamp_ms : log_wall_ms(&client->log),
    };
    int64_t offset =
        broker_append(&client->sim->broker, topic, message->partition, record, client->transaction);
    const struct partition *partition =
        &client->sim->broker.topics[topic].partitions[message->partition];
    struct loan loan = {message->value, partition->items[offset].record.value};
    buffer_append(&client->loans, &loan, sizeof loan);
    if (message->topic == LOG_JOURNAL &&
        client->transactional_id ==
            broker_writer(&client->sim->broker, client->app, (size_t)message->partition)) {
        struct log_receipt *receipt = &client->receipt;
        count_journal_record(client->sim->result->events, message->value);
        client->sim->result->events[EVENT_split_batch] +=
            offset == receipt->journal_last_offset + 1 && offset > 0;
        receipt->journal_first_offset =
            receipt->journal_first_offset < 0 ? offset : receipt->journal_first_offset;
        receipt->journal_last_offset = offset;
    }
}

static void start_commit(struct log_writer *writer, const struct log_offset *offsets,
                         size_t count) {
    struct client *client = CLIENT_OF(writer);
    must(client->transaction != NULL && !client->committing);
    client->committing = true;
    client->later_offsets = offsets;
    client->later_offset_count = count;
}

static enum log_status end_commit(struct client *client, struct error *error) {
    struct sim *sim = client->sim;
    if (client->send_status != LOG_OK) {
        *error = client->send_error;
        return client->send_status;
    }
    enum log_status status = meet_faults_as_writer(client, 1, error);
    if (status != LOG_OK) {
        return status;
    }
    sim->result->events[EVENT_later_offsets] += client->later_offset_count > 0;
    add_offsets(client, client->later_offsets, client->later_offset_count);
    broker_end(client->transactional_id, true);
    broker_write_markers(&sim->broker, client->transactional_id, sim_pick(sim, UINT64_MAX));
    status = client_meet_faults(client, 1, error);
    sim->result->events[EVENT_unknown_commit] += status == LOG_RETRY;
    return status;
}

/* A commit takes a few polls, and gateways send meanwhile. */
static enum log_status poll_commit(struct log_writer *writer, int wait_ms,
                                   struct log_receipt *receipt, struct error *error) {
    struct client *client = CLIENT_OF(writer);
    must(client->committing);
    if (wait_ms <= 1 && sim_pick(client->sim, 2) == 0) {
        if (client->sim->during_commit != NULL &&
            sim_fault(client->sim, EVENT_orders_during_commit, 8)) {
            client->sim->during_commit(client->sim);
        }
        return LOG_PENDING;
    }
    *receipt = client->receipt;
    enum log_status status = end_commit(client, error);
    if (status == LOG_OK) {
        client->transaction = NULL;
        client->committing = false;
        end_loans(client);
    }
    return status;
}

struct log_writer client_writer(void) {
    return (struct log_writer){.fence = fence,
                               .begin = begin,
                               .send = send_message,
                               .start_commit = start_commit,
                               .poll_commit = poll_commit,
                               .drop = drop};
}
