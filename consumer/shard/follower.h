/* Turns one journal partition's records into a shard's state. Owner, standby and restore all write
 * to the store through follower_take(), so they cannot come to differ. */
#ifndef CONSUMER_SHARD_FOLLOWER_H
#define CONSUMER_SHARD_FOLLOWER_H

#include "consumer/shard/spans.h"
#include "state/format/journal.h"
#include "state/store/store.h"

/* Stored with each batch, and so never ahead of the entries or behind them. */
struct checkpoint {
    int64_t offset;         /* of the batch's last record */
    uint64_t checksum;      /* of that record */
    uint64_t unbroken_from; /* every batch from this sequence on was applied */
    struct spans spans;
};

/* A zeroed follower is ready for follower_start(). */
struct follower {
    /* The newest whole batch, with the writer's fields as later claims left them. Its generation is
     * 0 while there is none. */
    struct journal_header header;
    struct checkpoint checkpoint;
    bool verifying;      /* the next record must be the checkpoint's own */
    int64_t read_from;   /* where to read after follower_start() or FOLLOWER_REWIND */
    int64_t last_offset; /* of the last record taken, of any kind */

    struct store *store; /* NULL to follow the headers alone */
    struct journal_header incoming;
    struct buffer scratch;
    int64_t unreadable_offset; /* of a record since the newest whole batch, or -1 */
    int64_t switched_offset;   /* of the record that made this generation count */
    struct {
        uint32_t count;
        uint64_t sequence;
        int64_t first_offset;
        struct buffer entries;
    } parts; /* of a batch that is not whole yet */
    struct {
        struct journal_header header; /* only its deployment and generation */
        int64_t first_offset;
    } rebuild; /* the latest one seen that did not count */
};

enum follower_result {
    FOLLOWER_TAKEN,
    FOLLOWER_REWIND, /* pass over what is already read, and read again from `read_from` */
    FOLLOWER_STOPPED,
};

/* Goes on from the store's checkpoint, if it has one. */
void follower_start(struct follower *follower, struct store *store);
/* Starts over from the journal's earliest offset. The store is emptied at the first batch. */
void follower_forget(struct follower *follower);
void follower_free(struct follower *follower);

/* Takes the next committed record. */
enum follower_result follower_take(struct follower *follower, struct slice value, int64_t offset,
                                   struct error *error);

/* At the journal's end: whether nothing that is still needed was missing. If not, says what was. */
bool follower_whole(const struct follower *follower, struct error *error);

#endif
