#include "consumer/shard/follower.h"

#include "consumer/shard/log.h"
#include "state/base/logger.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    CHECKPOINT_VERSION = 1
};

/* As `unbroken_from`: two writers have been at work, and no later batch makes up for that. */
static const uint64_t broken_for_good = UINT64_MAX;

static void encode_checkpoint(struct buffer *out, const struct checkpoint *checkpoint) {
    out->size = 0;
    wire_put_varint(out, CHECKPOINT_VERSION);
    wire_put_signed(out, checkpoint->offset);
    wire_put_word(out, checkpoint->checksum);
    wire_put_varint(out, checkpoint->unbroken_from);
    spans_encode(out, &checkpoint->spans);
}

static bool decode_checkpoint(struct slice bytes, struct checkpoint *checkpoint) {
    struct wire_reader in = {.rest = bytes};
    if (wire_get_varint(&in) != CHECKPOINT_VERSION) {
        return false;
    }
    checkpoint->offset = wire_get_signed(&in);
    checkpoint->checksum = wire_get_word(&in);
    checkpoint->unbroken_from = wire_get_varint(&in);
    spans_decode(&in, &checkpoint->spans);
    return !in.failed;
}

void follower_forget(struct follower *follower) {
    journal_header_free(&follower->header);
    follower->checkpoint = (struct checkpoint){.offset = -1};
    follower->verifying = false;
    follower->read_from = LOG_EARLIEST;
    follower->last_offset = -1;
    follower->unreadable_offset = -1;
    follower->switched_offset = -1;
    follower->parts.count = 0;
    follower->rebuild.header.generation = 0;
}

void follower_start(struct follower *follower, struct store *store) {
    follower->store = store;
    follower_forget(follower);
    struct checkpoint stored;
    if (store != NULL && decode_checkpoint(store_checkpoint(store), &stored)) {
        follower->checkpoint = stored;
        follower->verifying = true;
        follower->read_from = stored.offset;
    }
}

void follower_free(struct follower *follower) {
    journal_header_free(&follower->header);
    journal_header_free(&follower->incoming);
    buffer_free(&follower->scratch);
    buffer_free(&follower->parts.entries);
}

static enum follower_result store_result(struct follower *follower, enum store_status status,
                                         struct error *error) {
    if (status == STORE_OK) {
        return FOLLOWER_TAKEN;
    }
    if (status == STORE_CORRUPT) {
        logger_warning("%s; restoring from the journal", store_error(follower->store)->text);
        if (store_reset(follower->store) == STORE_OK) {
            follower_forget(follower);
            return FOLLOWER_REWIND;
        }
    }
    *error = *store_error(follower->store);
    return FOLLOWER_STOPPED;
}

static void adopt_incoming(struct follower *follower) {
    struct journal_header spare = follower->header;
    follower->header = follower->incoming;
    follower->incoming = spare;
}

static void note_sequence(struct follower *follower, uint64_t sequence) {
    uint64_t *unbroken_from = &follower->checkpoint.unbroken_from;
    if (sequence <= follower->header.sequence) {
        *unbroken_from = broken_for_good;
    } else if (sequence != follower->header.sequence + 1) {
        *unbroken_from = MAX(*unbroken_from, sequence);
    }
}

static int64_t latest_expiry_ms(struct slice entries) {
    int64_t latest_ms = 0;
    for (struct entry entry; entry_decode(&entries, &entry);) {
        latest_ms = MAX(latest_ms, entry.expiry_ms);
    }
    return latest_ms;
}

static enum follower_result apply(struct follower *follower, struct slice entries,
                                  uint64_t checksum, struct error *error) {
    note_sequence(follower, follower->incoming.sequence);
    adopt_incoming(follower);
    follower->unreadable_offset = -1;
    struct checkpoint *checkpoint = &follower->checkpoint;
    checkpoint->offset = follower->last_offset;
    checkpoint->checksum = checksum;
    if (follower->store == NULL) {
        return FOLLOWER_TAKEN;
    }
    struct journal_span span = {follower->header.sequence, follower->parts.first_offset,
                                latest_expiry_ms(entries)};
    spans_add(&checkpoint->spans, span, follower->header.horizon_ms);
    encode_checkpoint(&follower->scratch, checkpoint);
    struct store_batch batch = {
        .entries = entries,
        .horizon_ms = follower->header.horizon_ms,
        .checkpoint = buffer_slice(&follower->scratch),
        .mark = checkpoint->offset,
    };
    return store_result(follower, store_apply(follower->store, &batch), error);
}

/* Gathers a batch's parts, and applies it with the last. */
static enum follower_result take_part(struct follower *follower, const struct journal_part *part,
                                      struct error *error) {
    if (part->index == 0) {
        follower->parts.count = 0;
        follower->parts.sequence = follower->incoming.sequence;
        follower->parts.first_offset = follower->last_offset;
        follower->parts.entries.size = 0;
    }
    if (part->index != follower->parts.count ||
        follower->incoming.sequence != follower->parts.sequence) {
        follower->parts.count = 0;
        follower->unreadable_offset = follower->last_offset;
        return FOLLOWER_TAKEN;
    }
    struct slice entries = part->entries;
    if (part->index > 0 || !part->last) {
        buffer_append(&follower->parts.entries, entries.data, entries.size);
        entries = buffer_slice(&follower->parts.entries);
    }
    follower->parts.count = part->last ? 0 : part->index + 1;
    return part->last ? apply(follower, entries, part->checksum, error) : FOLLOWER_TAKEN;
}

static void take_claim(struct follower *follower) {
    struct journal_header *header = &follower->header;
    if (follower->parts.count > 0) {
        follower->parts.count = 0;
        follower->unreadable_offset = follower->parts.first_offset;
    }
    memcpy(header->owner, follower->incoming.owner, sizeof header->owner);
    memcpy(header->owner_url, follower->incoming.owner_url, sizeof header->owner_url);
    /* A start without --accept-gap makes the flag usable again. */
    header->accepts_gaps = header->accepts_gaps && follower->incoming.accepts_gaps;
}

static void note_rebuild(struct follower *follower) {
    if (!journal_same_generation(&follower->rebuild.header, &follower->incoming)) {
        follower->rebuild.header.deployment = follower->incoming.deployment;
        follower->rebuild.header.generation = follower->incoming.generation;
        follower->rebuild.first_offset = follower->last_offset;
    }
}

/* Empties the state for the incoming record's generation, which has just come to count. */
static enum follower_result switch_generation(struct follower *follower, struct error *error) {
    journal_header_free(&follower->header);
    follower->header.kind = JOURNAL_REBUILD;
    follower->header.deployment = follower->incoming.deployment;
    follower->header.generation = follower->incoming.generation;
    follower->checkpoint = (struct checkpoint){.offset = -1, .unbroken_from = 1};
    follower->switched_offset = follower->last_offset;
    follower->parts.count = 0;
    if (follower->store != NULL && store_checkpoint(follower->store).size > 0 &&
        store_reset(follower->store) != STORE_OK) {
        *error = *store_error(follower->store);
        return FOLLOWER_STOPPED;
    }
    if (journal_same_generation(&follower->rebuild.header, &follower->incoming)) {
        follower->read_from = follower->rebuild.first_offset;
        return FOLLOWER_REWIND;
    }
    return FOLLOWER_TAKEN;
}

static bool incoming_is_superseded(const struct follower *follower) {
    return follower->last_offset < follower->switched_offset ||
           (!journal_id_differs(follower->incoming.deployment, follower->header.deployment) &&
            follower->incoming.generation < follower->header.generation);
}

static enum follower_result take_batch(struct follower *follower, const struct journal_part *part,
                                       struct error *error) {
    if (!journal_same_generation(&follower->header, &follower->incoming)) {
        if (follower->incoming.kind == JOURNAL_REBUILD) {
            note_rebuild(follower);
            return FOLLOWER_TAKEN;
        }
        if (incoming_is_superseded(follower)) {
            follower->checkpoint.unbroken_from = broken_for_good;
            return FOLLOWER_TAKEN;
        }
        enum follower_result result = switch_generation(follower, error);
        if (result != FOLLOWER_TAKEN) {
            return result;
        }
    }
    return take_part(follower, part, error);
}

enum follower_result follower_take(struct follower *follower, struct slice value, int64_t offset,
                                   struct error *error) {
    struct journal_part part;
    enum journal_decoding decoding = journal_decode(value, &follower->incoming, &part);
    follower->last_offset = offset;
    if (decoding == JOURNAL_TOO_NEW) {
        error_write(error, EXIT_OPERATOR,
                    "the journal's record at offset %" PRId64
                    " was written by a later release; upgrade this instance",
                    offset);
        return FOLLOWER_STOPPED;
    }
    if (follower->verifying) {
        if (decoding != JOURNAL_DECODED || offset != follower->checkpoint.offset ||
            part.checksum != follower->checkpoint.checksum) {
            follower_forget(follower);
            return FOLLOWER_REWIND;
        }
        follower->verifying = false;
        adopt_incoming(follower);
    } else if (decoding == JOURNAL_DAMAGED) {
        follower->unreadable_offset = offset;
    } else if (follower->incoming.kind == JOURNAL_CLAIM) {
        take_claim(follower);
    } else {
        return take_batch(follower, &part, error);
    }
    return FOLLOWER_TAKEN;
}

bool follower_whole(const struct follower *follower, struct error *error) {
    const struct journal_header *header = &follower->header;
    uint64_t unbroken_from = follower->checkpoint.unbroken_from;
    if (follower->unreadable_offset >= 0) {
        return error_set(error, EXIT_OPERATOR, "its record at offset %" PRId64 " is damaged",
                         follower->unreadable_offset);
    }
    if (header->kind == JOURNAL_REBUILD) {
        return error_set(error, EXIT_OPERATOR, "the end of its last rebuild is missing");
    }
    if (unbroken_from == broken_for_good) {
        return error_set(error, EXIT_OPERATOR, "it holds batches out of sequence");
    }
    if (unbroken_from > header->oldest_needed) {
        return error_set(error, EXIT_OPERATOR,
                         "batches from %" PRIu64
                         " are needed, but they are whole only from %" PRIu64,
                         header->oldest_needed, unbroken_from);
    }
    return true;
}
