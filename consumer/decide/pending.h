/* The entries that a batch has made and not yet committed: encoded in order, and found by key.
 * A zeroed table is ready. */
#ifndef CONSUMER_DECIDE_PENDING_H
#define CONSUMER_DECIDE_PENDING_H

#include "state/format/entry.h"

struct pending_slot {
    uint32_t tag;    /* the top of the key's hash */
    uint32_t offset; /* of the key's newest entry, plus one; 0 in a free slot */
};

struct pending {
    struct buffer encoded;
    struct pending_slot *slots;
    size_t slot_count; /* a power of two */
    size_t used_count;
};

void pending_reset(struct pending *pending);
void pending_free(struct pending *pending);

static inline void pending_prefetch(const struct pending *pending, uint64_t hash) {
    if (pending->slots != NULL) {
        __builtin_prefetch(&pending->slots[(hash >> 32) & (pending->slot_count - 1)]);
    }
}

/* The entry's key lasts until the next change. */
bool pending_find(const struct pending *pending, struct slice key, uint64_t hash,
                  struct entry *entry);
void pending_add(struct pending *pending, const struct entry *entry, uint64_t hash);

#endif
