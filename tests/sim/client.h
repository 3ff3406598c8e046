/* The log interface on the broker in memory, with the faults that a call can meet. */
#ifndef TESTS_SIM_CLIENT_H
#define TESTS_SIM_CLIENT_H

#include "tests/sim/world.h"

struct client {
    struct log log;
    struct world *world;
    size_t instance;
    bool killed; /* no call has any effect from now on */

    struct log_cursor *cursors;
    size_t cursor_count;
    bool read_failed; /* a real log has dropped records by then, so reading on would lose them */
    int64_t fetched[INPUT_COUNT * PARTITIONS_MAX];      /* the next offset of each cursor */
    int64_t fetched_high[INPUT_COUNT * PARTITIONS_MAX]; /* as of its last fetch */

    struct writer *writer;
    uint64_t epoch;
    struct transaction *transaction;
    enum log_status send_status;
    struct log_receipt receipt;
    /* The tags of what is sent to each partition, which is refused as one request. */
    uint32_t first_tags[TOPIC_COUNT][PARTITIONS_MAX];
    int32_t refused_partition;
};

struct client *client_create(struct world *world, size_t instance);

#endif
