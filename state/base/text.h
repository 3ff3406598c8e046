/* Bytes from outside as text: their encoding, their ends, and forms that are safe to show. */
#ifndef STATE_BASE_TEXT_H
#define STATE_BASE_TEXT_H

#include "state/base/buffer.h"

#include <ctype.h>

/* Without UTF-8's byte order mark, if it starts with one. */
static inline struct slice text_skip_byte_order_mark(struct slice text) {
    struct slice mark = slice_of("\xef\xbb\xbf");
    return slice_starts_with(text, mark) ? slice_after(text, mark.size) : text;
}

/* Both drop white space. */
static inline struct slice text_trim_start(struct slice text) {
    while (text.size > 0 && isspace(text.data[0])) {
        text = slice_after(text, 1);
    }
    return text;
}

static inline struct slice text_trim_end(struct slice text) {
    while (text.size > 0 && isspace(text.data[text.size - 1])) {
        text.size--;
    }
    return text;
}

/* By its byte order mark, or by two ASCII characters that each come with a zero. */
bool text_looks_like_utf16(struct slice text);

/* The length of the well-formed UTF-8 sequence that starts `bytes`, or 0. */
size_t text_utf8_length(struct slice bytes);

/* Appends `bytes` as one line of valid UTF-8: control characters and stray bytes become \xNN. */
void text_append_printable(struct buffer *out, struct slice bytes);

/* The same for use between double quotes, with a backslash before each quote and backslash. */
void text_append_escaped(struct buffer *out, struct slice bytes);

/* Copies a C string into a field of `size` bytes, cut to fit. */
void text_copy(char *field, size_t size, const char *text);

#endif
