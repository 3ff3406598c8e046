/* The log interfaces on the broker in memory, with the faults that a call can meet. */
#ifndef TESTS_SIM_CLIENT_H
#define TESTS_SIM_CLIENT_H

#include "consumer/log/election.h"
#include "consumer/log/heartbeats.h"
#include "consumer/log/log.h"
#include "consumer/log/topology.h"
#include "consumer/log/writer.h"
#include "tests/sim/sim.h"

struct client {
    struct log log;
    struct log_clock clock;
    struct log_admin admin;
    struct log_election election; /* these two are for its creator to fill in */
    struct log_heartbeats heartbeats;
    struct log_reader reader;
    struct log_writer writer;
    struct sim *sim;
    size_t instance;
    size_t app;
    enum topic_index outputs[LOG_RULE_OUTPUT];
    bool listed[TOPIC_COUNT]; /* in its metadata: the topology's, and those that it watches */
    bool killed;              /* no call has any effect from now on */

    /* reader.c */
    struct log_cursor *cursors;
    size_t cursor_count;
    bool read_failed; /* a real reader has dropped records by then, so reading on would lose them */
    int64_t fetched[INPUT_COUNT * PARTITIONS_MAX];      /* the next offset of each cursor */
    int64_t fetched_high[INPUT_COUNT * PARTITIONS_MAX]; /* as of its last fetch */

    /* writer.c */
    struct writer *transactional_id;
    uint64_t epoch;
    struct transaction *transaction;
    enum log_status send_status;
    struct error send_error;
    struct log_receipt receipt;
    /* The tags of what is sent to each partition, which is refused as one request. */
    uint32_t first_tags[TOPIC_COUNT][PARTITIONS_MAX];
    int32_t refused_partition;
    struct buffer loans; /* of struct loan */
    const struct log_offset *later_offsets;
    size_t later_offset_count;
    bool committing;
    bool fails_next_fence;
};

#define CLIENT_OF(interface)                                                                       \
    ((struct client *)((char *)(interface)-offsetof(struct client, interface)))

struct client *client_create(struct sim *sim, const struct topology *topology, size_t instance);
void client_destroy(struct client *client);

/* Every call passes here before its effect, and those that have one again after it. */
enum log_status client_meet_faults(struct client *client, uint64_t rarity, struct error *error);

struct log_reader client_reader(void);
struct log_writer client_writer(void);

#endif
