#include "consumer/shard/takeover.h"

#include "state/base/logger.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    /* After a longer gap between two reads, it may be the brokers or this process that stalled. The
     * owner then gets more time, to find the coordinator again. */
    READ_GAP_MAX_US = 500000,
    SETTLING_US = 3000000,
    METADATA_AGE_MAX_US = 2000000,
    /* Takeovers that follow each other closely double the pause between them. */
    PAUSE_MIN_US = 2000000,
    PAUSE_MAX_US = 64000000,
    PAUSE_FORGOTTEN_US = 2 * PAUSE_MAX_US,
    /* Moving a shard between instances whose counts differ by less evens nothing out. */
    UNEVEN_SHARDS = 2,
};

static int64_t patience_us(const struct context *context) {
    return context->settings->takeover_after_ms * 1000;
}

static bool journal_names(const struct context *context, const char *owner) {
    return strcmp(context->applier.header.owner, owner) == 0;
}

static bool is_assigned(const struct context *context) {
    return context->election->role(context->election, context->index) == LOG_ASSIGNED;
}

void takeover_watch(struct takeover *takeover, const struct context *context) {
    if (context->heartbeats == NULL) {
        return;
    }
    struct log_heartbeat now;
    takeover->held_count = context->heartbeats->read(context->heartbeats, context->index, &now);
    const struct log_heartbeat *last = &takeover->last;
    bool interrupted = now.read_us - last->read_us > READ_GAP_MAX_US;
    bool moved =
        last->read_us > 0 && (now.number != last->number || strcmp(now.owner, last->owner) != 0);
    if (moved || context->applier.last_offset != takeover->journal_offset) {
        takeover->moved_us = log_steady_us(context->log);
    }
    takeover->alive_us =
        interrupted ? log_steady_us(context->log) : MAX(takeover->alive_us, takeover->moved_us);
    takeover->unsettled = last->read_us > 0 && (interrupted || (takeover->unsettled && !moved));
    takeover->journal_offset = context->applier.last_offset;
    takeover->last = now;
    if (now.owner[0] != 0 && journal_names(context, now.owner)) {
        takeover->owners = now;
        if (!takeover->heard_alive && moved && now.hold != LOG_HOLD_NONE) {
            takeover->heard_alive = true;
            logger_info("shard %u: watching the heartbeats of its owner", context->index);
        }
    }
}

/* An owner with --takeover-after off, or of the first release, sends none. */
static bool owner_sends_heartbeats(const struct takeover *takeover, const struct context *context) {
    return takeover->owners.read_us > 0 && journal_names(context, takeover->owners.owner);
}

/* Silence counts only up to a read, so only while the brokers answer this instance. */
static bool owner_is_silent(const struct takeover *takeover, const struct context *context) {
    return takeover->last.read_us - takeover->alive_us >=
           patience_us(context) + (takeover->unsettled ? SETTLING_US : 0);
}

static bool is_due(const struct takeover *takeover, const struct context *context, int64_t now_us) {
    return takeover->heard_alive && owner_sends_heartbeats(takeover, context) &&
           owner_is_silent(takeover, context) &&
           now_us - takeover->last.read_us < READ_GAP_MAX_US &&
           now_us - context->metadata.started_us < METADATA_AGE_MAX_US &&
           metadata_complete(&context->metadata) &&
           now_us >= takeover->taken_us + takeover->pause_us;
}

bool takeover_start_if_due(struct takeover *takeover, const struct context *context) {
    if (takeover->early && journal_names(context, context->settings->owner)) {
        return true;
    }
    int64_t now_us = log_steady_us(context->log);
    if (!is_due(takeover, context, now_us)) {
        return false;
    }
    logger_warning("shard %u: taking over early, since %s has been silent for %" PRId64 " ms",
                   context->index, takeover->owners.owner, (now_us - takeover->alive_us) / 1000);
    bool close = takeover->taken_us > 0 && now_us - takeover->taken_us < PAUSE_FORGOTTEN_US;
    takeover->pause_us = close ? MIN(2 * takeover->pause_us, PAUSE_MAX_US) : PAUSE_MIN_US;
    takeover->taken_us = now_us;
    takeover->early = true;
    takeover->early_count++;
    return true;
}

bool takeover_leaves_to_owner(const struct takeover *takeover, const struct context *context) {
    if (context->heartbeats == NULL || journal_names(context, context->settings->owner)) {
        return false;
    }
    int64_t now_us = log_steady_us(context->log);
    /* The election is the last resort, so reads that stall hold its choice up only this long. */
    int64_t wait_max_us = patience_us(context) + SETTLING_US;
    /* Only a read after this instance's own heartbeats ended can show those of a successor. */
    bool heard =
        owner_sends_heartbeats(takeover, context) && takeover->owners.read_us > takeover->held_us;
    bool awaits_successor = takeover->owned && !heard;
    if (takeover->held_us > 0 &&
        now_us - takeover->held_us < (awaits_successor ? wait_max_us : patience_us(context))) {
        return true;
    }
    return heard && takeover->owners.hold == LOG_HOLD_EARLY &&
           !owner_is_silent(takeover, context) && now_us - takeover->moved_us < wait_max_us &&
           takeover->owners.shard_count < takeover->held_count + UNEVEN_SHARDS;
}

static void set_hold(struct takeover *takeover, const struct context *context, enum log_hold hold) {
    if (context->heartbeats == NULL || (hold == LOG_HOLD_NONE && takeover->hold == LOG_HOLD_NONE)) {
        return;
    }
    takeover->hold = hold;
    takeover->held_us = log_steady_us(context->log);
    context->heartbeats->hold(context->heartbeats, context->index, hold,
                              context->applier.last_offset + 1);
}

/* An owner that cannot reach every broker does not keep the election's choice out. */
void takeover_hold(struct takeover *takeover, const struct context *context) {
    /* The next owner may have the last one's name, and send no heartbeats. */
    takeover->heard_alive = false;
    takeover->owners.read_us = 0;
    takeover->owned = journal_names(context, context->settings->owner);
    takeover->early = takeover->early && !is_assigned(context);
    bool keeps = takeover->early && metadata_complete(&context->metadata);
    set_hold(takeover, context, keeps ? LOG_HOLD_EARLY : LOG_HOLD_ELECTED);
}

/* A refused record is no fault of this instance. After any other failure, another may do better. */
void takeover_note_failure(struct takeover *takeover, enum log_status status) {
    takeover->early = takeover->early && status == LOG_REFUSED;
}

void takeover_recover(struct takeover *takeover, const struct context *context, bool caught_up) {
    if (!(takeover->early || is_assigned(context)) ||
        (caught_up && !journal_names(context, context->settings->owner))) {
        takeover_release(takeover, context);
    }
}

void takeover_release(struct takeover *takeover, const struct context *context) {
    takeover->early = false;
    set_hold(takeover, context, LOG_HOLD_NONE);
}
