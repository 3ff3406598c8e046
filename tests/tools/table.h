/* The oracle's two containers of 64-bit words. Both start zeroed, and grow as they are used.
 * A returned pointer is good until the next call on the same container. */
#ifndef TESTS_TOOLS_TABLE_H
#define TESTS_TOOLS_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct words {
    uint64_t *items;
    size_t count; /* one past the highest index asked for */
    size_t capacity;
};

uint64_t *words_at(struct words *words, size_t index);
void words_free(struct words *words);

struct table_slot {
    uint64_t hash; /* 0 in an empty slot */
    uint64_t value;
};

/* Maps well-mixed hashes to words. */
struct table {
    struct table_slot *slots;
    size_t count;
    size_t capacity;
};

/* The value for `hash`, which is 0 if it is new. */
uint64_t *table_at(struct table *table, uint64_t hash);
void table_prefetch(const struct table *table, uint64_t hash);
void table_free(struct table *table);

#endif
