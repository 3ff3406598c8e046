#include "tests/tools/timing.h"

#include <stdio.h>

enum {
    BUCKET_US = 10,
    LATENCY_US_MAX = 60 * 1000 * 1000
};

void timing_add(struct timing *timing, int64_t due_us, int64_t now_us) {
    int64_t latency_us = now_us > due_us ? now_us - due_us : 0;
    if (latency_us > LATENCY_US_MAX) {
        latency_us = LATENCY_US_MAX;
    }
    ++*words_at(&timing->buckets, (size_t)(latency_us + BUCKET_US - 1) / BUCKET_US);
    timing->count++;
}

static double percentile_ms(const struct timing *timing, int64_t thousandths) {
    int64_t remaining = ((timing->count * thousandths) + 999) / 1000;
    size_t bucket = 0;
    for (; bucket < timing->buckets.count; bucket++) {
        remaining -= (int64_t)timing->buckets.items[bucket];
        if (remaining <= 0) {
            break;
        }
    }
    return (double)bucket * BUCKET_US / 1000;
}

void timing_print(const struct timing *timing) {
    printf("\"p50_ms\":%.2f,\"p99_ms\":%.2f,\"p999_ms\":%.2f,\"max_ms\":%.2f",
           percentile_ms(timing, 500), percentile_ms(timing, 990), percentile_ms(timing, 999),
           percentile_ms(timing, 1000));
}

void timing_free(struct timing *timing) {
    words_free(&timing->buckets);
}
