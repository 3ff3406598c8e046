/* One table of the index: cache lines of 16 slots, in the order of their hashes.
 *
 * A hash's home is line hash / width. A full line passes its greatest hash on to the next one, up
 * to LINES_REACH - 1 lines from home. A slot is 0, or
 *
 *   (hash - the least hash that can reach this line) << label_bits | label
 */
#ifndef STATE_STORE_LINES_H
#define STATE_STORE_LINES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LINES_SLOTS = 16,
    LINES_REACH = 4
};

struct line {
    uint32_t slots[LINES_SLOTS]; /* filled from the front */
};

struct lines {
    struct line *lines;
    uint64_t count; /* of homes */
    uint64_t width;
    unsigned label_bits;
    size_t mapped_bytes;
    size_t released_bytes;
};

struct labelled {
    uint64_t hash;
    uint32_t label;
};

/* The fewest lines whose slots have room for labels below `label_limit`. */
uint64_t lines_needed(unsigned hash_bits, uint64_t label_limit);

struct lines lines_create(unsigned hash_bits, uint64_t count);
void lines_destroy(struct lines *table);
/* Gives the memory of the lines before `line` back to the system. */
void lines_release(struct lines *table, uint64_t line);

/* NULL if the hash has no slot. */
uint32_t *lines_find(const struct lines *table, uint64_t hash);
/* Adds a hash that has no slot. False if that pushed one out of reach, which is then in `*item`. */
bool lines_add(struct lines *table, struct labelled *item);

static inline uint32_t lines_label(const struct lines *table, uint32_t slot) {
    return slot & ((1U << table->label_bits) - 1);
}

static inline struct labelled lines_read(const struct lines *table, uint64_t line, uint32_t slot) {
    uint64_t least_hash = (line - (LINES_REACH - 1)) * table->width;
    return (struct labelled){least_hash + (slot >> table->label_bits), lines_label(table, slot)};
}

#endif
