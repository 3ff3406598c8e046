/* Bytes from outside, made safe to show. */
#ifndef STATE_BASE_TEXT_H
#define STATE_BASE_TEXT_H

#include "state/base/buffer.h"

/* The length of the well-formed UTF-8 sequence that starts `bytes`, or 0. */
size_t text_utf8_length(struct slice bytes);

/* Appends `bytes` as one line of valid UTF-8: control characters and stray bytes become \xNN. */
void text_append_printable(struct buffer *out, struct slice bytes);

/* Copies a C string into a field of `size` bytes, cut to fit. */
void text_copy(char *field, size_t size, const char *text);

#endif
