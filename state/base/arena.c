#include "state/base/arena.h"

#include "state/base/buffer.h"
#include "state/base/must.h"

#include <stdlib.h>

enum {
    BLOCK_BYTES = 256 * 1024 - 64
};

struct arena_block {
    struct arena_block *next;
    size_t size;
    uint8_t bytes[];
};

void arena_grow(struct arena *arena, size_t size) {
    struct arena_block *block = arena->spare;
    if (block != NULL && size <= BLOCK_BYTES) {
        arena->spare = block->next;
    } else {
        size = size > BLOCK_BYTES ? size : BLOCK_BYTES;
        block = must_resize(NULL, sizeof *block + size, 1);
        block->size = size;
    }
    block->next = arena->full;
    arena->full = block;
    arena->next = block->bytes;
    arena->left_bytes = block->size;
}

void arena_reset(struct arena *arena) {
    struct arena_block *spare = arena->spare;
    for (struct arena_block *block = arena->full, *next; block != NULL; block = next) {
        next = block->next;
        if (block->size > BLOCK_BYTES) {
            free(block);
        } else {
            block->next = spare;
            spare = block;
        }
    }
    *arena = (struct arena){.spare = spare};
}

void arena_free(struct arena *arena) {
    arena_reset(arena);
    for (struct arena_block *block = arena->spare, *next; block != NULL; block = next) {
        next = block->next;
        free(block);
    }
    arena->spare = NULL;
}

struct slice arena_printf(struct arena *arena, const char *format, ...) {
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    buffer_append_byte(&text, 0);
    struct slice copy = arena_copy(arena, buffer_slice(&text));
    buffer_free(&text);
    copy.size--;
    return copy;
}
