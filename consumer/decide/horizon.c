#include "consumer/decide/horizon.h"

#include "consumer/decide/decider.h"

#include <sys/param.h>

enum {
    BLOCK_RECORDS = 50
};

struct horizon_partition horizon_partition_at(int64_t progress_ms) {
    return (struct horizon_partition){.full_ms = progress_ms, .filling_ms = INT64_MAX};
}

void horizon_observe(struct horizon_partition *partition, int64_t timestamp_ms, int64_t now_ms) {
    if (timestamp_ms < 0 || timestamp_ms > now_ms + READER_AHEAD_MAX_MS) {
        return;
    }
    partition->filling_ms = MIN(partition->filling_ms, MIN(timestamp_ms, now_ms));
    if (++partition->filling_count == BLOCK_RECORDS) {
        *partition = horizon_partition_at(partition->filling_ms);
    }
}

int64_t horizon_progress(const struct horizon_partition *partition) {
    if (partition->full_ms != HORIZON_NO_PROGRESS) {
        return MIN(partition->full_ms, partition->filling_ms);
    }
    return partition->filling_count > 1 ? partition->filling_ms : HORIZON_NO_PROGRESS;
}

int64_t horizon_advance(int64_t horizon_ms, const struct horizon_partition *partitions,
                        size_t count, int64_t grace_ms) {
    int64_t slowest_behind_ms = INT64_MAX;
    int64_t greatest_ms = HORIZON_NO_PROGRESS;
    for (size_t i = 0; i < count; i++) {
        int64_t progress_ms = horizon_progress(&partitions[i]);
        greatest_ms = MAX(greatest_ms, progress_ms);
        if (!partitions[i].drained) {
            slowest_behind_ms = MIN(slowest_behind_ms, progress_ms);
        }
    }
    return MAX(horizon_ms, MIN(slowest_behind_ms, greatest_ms) - grace_ms);
}
