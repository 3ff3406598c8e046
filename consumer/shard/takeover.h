/* When a standby claims without waiting for the election, and when the election's choice leaves the
 * shard with such an owner. A wrong guess costs one more claim and never an order. Without
 * `context->heartbeats`, neither happens. A zeroed takeover is ready, and lasts over recoveries. */
#ifndef CONSUMER_SHARD_TAKEOVER_H
#define CONSUMER_SHARD_TAKEOVER_H

#include "consumer/shard/context.h"

struct takeover {
    /* This instance. */
    enum log_hold hold;
    uint32_t held_count; /* of all its shards */
    bool early;          /* its claim was, and the election has not agreed since */
    bool owned;          /* the journal named it when it last held the shard */
    uint64_t early_count;
    int64_t held_us;  /* when it last held the shard */
    int64_t taken_us; /* when it last took over early */
    int64_t pause_us; /* from then until it may again */

    /* The owner. */
    struct log_heartbeat last;   /* of any instance */
    struct log_heartbeat owners; /* the last of the instance that the journal names */
    int64_t journal_offset;
    int64_t moved_us; /* when the journal or the heartbeat last moved */
    int64_t alive_us; /* the same, or when the reads resumed if that is later */
    bool heard_alive; /* a heartbeat has been seen to move */
    bool unsettled;   /* the reads were interrupted, and it has not moved since */
};

/* Each turn of a follower, after it has read the journal. */
void takeover_watch(struct takeover *takeover, const struct context *context);

/* For a standby that is caught up. If so, it is expected to claim. */
bool takeover_start_if_due(struct takeover *takeover, const struct context *context);
/* For an instance that is caught up, and has the shard assigned. */
bool takeover_leaves_to_owner(const struct takeover *takeover, const struct context *context);

/* From just before a claim until the recovery that ends it, each turn. */
void takeover_hold(struct takeover *takeover, const struct context *context);
void takeover_note_failure(struct takeover *takeover, enum log_status status);
/* Each turn after that. The heartbeats go on while this instance is about to claim again, so that
 * no standby takes its recovery for a death. */
void takeover_recover(struct takeover *takeover, const struct context *context, bool caught_up);
void takeover_release(struct takeover *takeover, const struct context *context);

#endif
