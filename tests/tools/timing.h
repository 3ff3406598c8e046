/* Latency percentiles, in bounded memory. */
#ifndef TESTS_TOOLS_TIMING_H
#define TESTS_TOOLS_TIMING_H

#include "tests/tools/table.h"

#include <stdint.h>

/* Starts zeroed. */
struct timing {
    struct words buckets;
    int64_t count;
};

/* Counts something that was due at `due_us` and happened at `now_us`. */
void timing_add(struct timing *timing, int64_t due_us, int64_t now_us);

/* Prints the JSON members p50_ms, p99_ms, p999_ms and max_ms on stdout.
 * Latencies are rounded up to 10 microseconds, and capped at a minute. */
void timing_print(const struct timing *timing);

void timing_free(struct timing *timing);

#endif
