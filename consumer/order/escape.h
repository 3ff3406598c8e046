/* The inside of a JSON string that is not plain ASCII. */
#ifndef CONSUMER_ORDER_ESCAPE_H
#define CONSUMER_ORDER_ESCAPE_H

#include "state/base/arena.h"

/* Reads from after an opening quote. Returns NULL with `*next` at the closing quote, or else what
 * is wrong at `*next`. `text` borrows the input if it has no escapes, and else is in `arena`. */
const char *escape_decode(const uint8_t **next, const uint8_t *end, struct arena *arena,
                          struct slice *text);

#endif
