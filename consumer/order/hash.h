/* The hashes that fingerprints are made of. Their results are stored, so they never change. */
#ifndef CONSUMER_ORDER_HASH_H
#define CONSUMER_ORDER_HASH_H

#include "state/base/slice.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t hash_bytes(struct slice bytes) {
    return XXH3_64bits(bytes.data, bytes.size);
}

/* Not symmetric. With either argument fixed, it is a bijection of the other. */
static inline uint64_t hash_pair(uint64_t first, uint64_t second) {
    uint64_t bits = first * HASH_MULTIPLIER + second;
    bits = (bits ^ (bits >> 32)) * UINT64_C(0xd6e8feb86659fd93);
    return bits ^ (bits >> 32);
}

#endif
