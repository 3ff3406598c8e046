/* The topics of one deployment. Borrowed by everything that is given it. */
#ifndef CONSUMER_SHARD_TOPOLOGY_H
#define CONSUMER_SHARD_TOPOLOGY_H

#include <stddef.h>
#include <stdint.h>

struct topology {
    const char *app_id; /* also the group that the offsets are committed to */
    const char *const *inputs;
    size_t input_count;
    const char *output;
    const char *verdicts;
    const char *journal;
    uint32_t shard_count;
};

#endif
