#include "tests/tools/table.h"

#include "tests/tools/tool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    FIRST_CAPACITY = 1024
};

uint64_t *words_at(struct words *words, size_t index) {
    if (index >= words->capacity) {
        const size_t capacity = index + (index / 2) + FIRST_CAPACITY;
        uint64_t *items = tool_allocate(capacity, sizeof *items);
        if (words->items != NULL) {
            memcpy(items, words->items, words->count * sizeof *items);
        }
        free(words->items);
        words->items = items;
        words->capacity = capacity;
    }
    if (index >= words->count) {
        words->count = index + 1;
    }
    return &words->items[index];
}

void words_free(struct words *words) {
    free(words->items);
}

static struct table_slot *find(const struct table *table, uint64_t hash) {
    const size_t mask = table->capacity - 1;
    size_t index = hash & mask;
    while (table->slots[index].hash != 0 && table->slots[index].hash != hash) {
        index = (index + 1) & mask;
    }
    return &table->slots[index];
}

/* Lookups are random, so huge pages spare most of them a TLB miss. */
static struct table_slot *map_slots(size_t capacity) {
    const size_t size = capacity * sizeof(struct table_slot);
    void *slots = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slots == MAP_FAILED) {
        tool_fail("out of memory");
    }
    madvise(slots, size, MADV_HUGEPAGE);
    return slots;
}

static void grow(struct table *table) {
    struct table old = *table;
    table->capacity = old.capacity > 0 ? old.capacity * 2 : FIRST_CAPACITY;
    table->slots = map_slots(table->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].hash != 0) {
            *find(table, old.slots[i].hash) = old.slots[i];
        }
    }
    table_free(&old);
}

uint64_t *table_at(struct table *table, uint64_t hash) {
    if (table->count >= table->capacity / 4 * 3) {
        grow(table);
    }
    hash += hash == 0;
    struct table_slot *slot = find(table, hash);
    table->count += slot->hash == 0;
    slot->hash = hash;
    return &slot->value;
}

void table_prefetch(const struct table *table, uint64_t hash) {
    if (table->slots != NULL) {
        __builtin_prefetch(&table->slots[hash & (table->capacity - 1)]);
    }
}

void table_free(struct table *table) {
    if (table->slots != NULL) {
        munmap(table->slots, table->capacity * sizeof *table->slots);
    }
}
