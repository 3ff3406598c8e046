/* What the end of a shard's journal says, read without following it. */
#ifndef CONSUMER_KAFKA_JOURNAL_TIP_H
#define CONSUMER_KAFKA_JOURNAL_TIP_H

#include "consumer/shard/log.h"

/* A zeroed tip is empty and ready. A header's `kind` is 0 where the journal has no such record. */
struct journal_tip {
    struct journal_header writer; /* the newest committed claim or batch */
    struct journal_header batch;  /* the newest committed batch */
    uint64_t keys;                /* its `keys_held`, and those that it adds */
};

/* `range` is the partition's, from a survey. */
bool journal_tip_read(struct log *log, const char *journal, uint32_t shard,
                      struct survey_range range, struct journal_tip *tip, struct error *error);
void journal_tip_free(struct journal_tip *tip);

#endif
