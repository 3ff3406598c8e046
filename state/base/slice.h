/* Borrowed bytes. */
#ifndef STATE_BASE_SLICE_H
#define STATE_BASE_SLICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* `data` is NULL for an absent value, which Kafka tells from an empty one. */
struct slice {
    const uint8_t *data;
    size_t size;
};

static inline struct slice slice_of(const char *text) {
    return (struct slice){(const uint8_t *)text, strlen(text)};
}

static inline bool slice_equal(struct slice left, struct slice right) {
    return left.size == right.size &&
           (left.size == 0 || memcmp(left.data, right.data, left.size) == 0);
}

static inline bool slice_starts_with(struct slice text, struct slice prefix) {
    return text.size >= prefix.size && slice_equal((struct slice){text.data, prefix.size}, prefix);
}

/* What is left after the first `count` bytes. */
static inline struct slice slice_after(struct slice bytes, size_t count) {
    return (struct slice){bytes.data + count, bytes.size - count};
}

#endif
