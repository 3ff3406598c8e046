/* The horizon: the record time before which entries may be forgotten. It follows the records'
 * timestamps, never the wall clock, so a retry that waited in its topic is still caught. */
#ifndef CONSUMER_DECIDE_HORIZON_H
#define CONSUMER_DECIDE_HORIZON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    HORIZON_NO_PROGRESS = -1
};

/* The lowest timestamps of a partition's last full block of records, and of the one being filled.
 */
struct horizon_partition {
    int64_t full_ms;
    int64_t filling_ms;
    uint32_t filling_count;
    bool drained; /* for the caller to set: known to be read up to its high watermark */
};

/* Goes on from an earlier horizon_progress(). */
struct horizon_partition horizon_partition_at(int64_t progress_ms);

void horizon_observe(struct horizon_partition *partition, int64_t timestamp_ms, int64_t now_ms);

/* The lowest timestamp of the last 50 to 100 records. One record alone is no progress. */
int64_t horizon_progress(const struct horizon_partition *partition);

/* The horizon after `horizon_ms`, which is never lower. */
int64_t horizon_advance(int64_t horizon_ms, const struct horizon_partition *partitions,
                        size_t count, int64_t grace_ms);

#endif
