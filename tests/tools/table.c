#include "tests/tools/table.h"

#include "tests/tools/tool.h"

#include <stdlib.h>
#include <string.h>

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

static void grow(struct table *table) {
    const struct table old = *table;
    table->capacity = old.capacity > 0 ? old.capacity * 2 : FIRST_CAPACITY;
    table->slots = tool_allocate(table->capacity, sizeof *table->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].hash != 0) {
            *find(table, old.slots[i].hash) = old.slots[i];
        }
    }
    free(old.slots);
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

void table_free(struct table *table) {
    free(table->slots);
}
