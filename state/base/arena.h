/* Memory that is given back all at once. A zeroed arena is ready; what it hands out never moves. */
#ifndef STATE_BASE_ARENA_H
#define STATE_BASE_ARENA_H

#include "state/base/slice.h"

struct arena_block;

struct arena {
    uint8_t *next;
    size_t left_bytes;
    size_t used_bytes; /* handed out since the last reset */
    struct arena_block *full;
    struct arena_block *spare;
};

void arena_grow(struct arena *arena, size_t size);
/* Takes everything back, and keeps the blocks of the usual size for the next round. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);

/* Uninitialised, aligned to 8 bytes, and never NULL. */
static inline void *arena_allocate(struct arena *arena, size_t size) {
    size = (size + 7) & ~(size_t)7;
    if (arena->left_bytes <= size) {
        arena_grow(arena, size);
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left_bytes -= size;
    arena->used_bytes += size;
    return memory;
}

/* An absent slice stays absent. */
static inline struct slice arena_copy(struct arena *arena, struct slice bytes) {
    if (bytes.data != NULL) {
        bytes.data = memcpy(arena_allocate(arena, bytes.size), bytes.data, bytes.size);
    }
    return bytes;
}

/* The bytes are followed by a zero, which `size` leaves out. */
__attribute__((format(printf, 2, 3))) struct slice arena_printf(struct arena *arena,
                                                                const char *format, ...);

#endif
