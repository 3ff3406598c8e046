#include "state/store/table.h"

#include "state/base/must.h"

#include <stdlib.h>

void table_reset(struct table *table, uint64_t run, size_t entry_count) {
    if (table->chains == NULL) {
        while (table->chain_mask + 1 < entry_count) {
            table->chain_mask = 2 * table->chain_mask + 1;
        }
        table->chains = must_allocate(table->chain_mask + 1, sizeof *table->chains);
    } else {
        memset(table->chains, 0, (table->chain_mask + 1) * sizeof *table->chains);
    }
    table->run = run;
    table->count = 0;
    table->log.size = 0;
}

void table_reserve(struct table *table, size_t entry_count, size_t log_bytes) {
    buffer_reserve(&table->log, log_bytes);
    if (table->capacity < entry_count) {
        table->capacity = (uint32_t)entry_count;
        table->items = must_resize(table->items, table->capacity, sizeof *table->items);
    }
}

void table_free(struct table *table) {
    buffer_free(&table->log);
    free(table->items);
    free(table->chains);
    *table = (struct table){0};
}

size_t table_memory_bytes(const struct table *table) {
    return table->log.capacity + table->capacity * sizeof *table->items +
           table->chain_mask * sizeof *table->chains;
}

/* Not inline: gcc drops calls to a function that it can see does nothing but prefetch. */
void table_prefetch(const struct table *table, uint64_t hash, size_t ahead, size_t size_bytes) {
    size_t offset = table->log.size + (ahead + 1) * size_bytes;
    __builtin_prefetch(&table->chains[hash & table->chain_mask], 1);
    if (offset < table->log.capacity && table->count + ahead < table->capacity) {
        __builtin_prefetch(table->log.data + offset, 1);
        __builtin_prefetch(&table->items[table->count + ahead], 1);
    }
}

struct table_item *table_add(struct table *table, uint64_t hash, struct slice bytes,
                             int64_t keep_ms) {
    if (table->count == table->capacity) {
        table->capacity = table->capacity > 0 ? 2 * table->capacity : 4;
        table->items = must_resize(table->items, table->capacity, sizeof *table->items);
    }
    uint32_t *chain = &table->chains[hash & table->chain_mask];
    struct table_item *item = &table->items[table->count++];
    *item = (struct table_item){
        .hash = hash,
        .size_bytes = bytes.size,
        .keep_ms = keep_ms,
        .offset = (uint32_t)table->log.size,
        .next = *chain,
    };
    *chain = table->count;
    buffer_append(&table->log, bytes.data, bytes.size);
    return item;
}

void table_supersede(struct table *table, struct table_item *item) {
    uint32_t *link = &table->chains[item->hash & table->chain_mask];
    while (&table->items[*link - 1] != item) {
        link = &table->items[*link - 1].next;
    }
    *link = item->next;
    item->superseded = true;
}

struct table_item *table_next(const struct table *table, uint64_t hash,
                              const struct table_item *after) {
    uint32_t number = after != NULL ? after->next : table->chains[hash & table->chain_mask];
    while (number != 0 && table->items[number - 1].hash != hash) {
        number = table->items[number - 1].next;
    }
    return number != 0 ? &table->items[number - 1] : NULL;
}

bool table_find(const struct table *table, uint64_t hash, struct slice key, struct entry *entry) {
    for (const struct table_item *item = NULL; (item = table_next(table, hash, item)) != NULL;) {
        if (slice_equal(table_key(table, item), key)) {
            struct slice bytes = table_bytes(table, item);
            must(entry_decode(&bytes, entry));
            entry->key = key;
            return true;
        }
    }
    return false;
}
