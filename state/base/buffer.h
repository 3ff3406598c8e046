/* Growing bytes. A zeroed buffer is empty and ready; growth moves the bytes. */
#ifndef STATE_BASE_BUFFER_H
#define STATE_BASE_BUFFER_H

#include "state/base/slice.h"

#include <stdarg.h>

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

void buffer_grow(struct buffer *buffer, size_t more_bytes);
void buffer_free(struct buffer *buffer);

/* Room for `more_bytes` after the end. The caller adds what it used to `size`. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t more_bytes) {
    if (buffer->capacity - buffer->size <= more_bytes) {
        buffer_grow(buffer, more_bytes);
    }
    return buffer->data + buffer->size;
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size) {
    if (size > 0) {
        memcpy(buffer_reserve(buffer, size), bytes, size);
        buffer->size += size;
    }
}

static inline void buffer_append_byte(struct buffer *buffer, uint8_t byte) {
    *buffer_reserve(buffer, 1) = byte;
    buffer->size++;
}

static inline struct slice buffer_slice(const struct buffer *buffer) {
    return (struct slice){buffer->data, buffer->size};
}

__attribute__((format(printf, 2, 3))) void buffer_printf(struct buffer *buffer, const char *format,
                                                         ...);
__attribute__((format(printf, 2, 0))) void buffer_vprintf(struct buffer *buffer, const char *format,
                                                          va_list arguments);

/* The contents as a C string, valid until the next change. */
const char *buffer_text(struct buffer *buffer);

#endif
