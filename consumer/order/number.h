/* Numbers in JSON's grammar, handled as digits and never as a double. */
#ifndef CONSUMER_ORDER_NUMBER_H
#define CONSUMER_ORDER_NUMBER_H

#include "state/base/slice.h"

/* The same for every spelling of one value: 1.50, 1.5 and 15e-1 are 15 times ten to the -1. */
struct number {
    bool negative;
    struct slice digits; /* no zero at either end, so none for 0; a point inside does not count */
    int64_t exponent;
};

static inline bool number_is_digit(uint8_t byte) {
    return (uint8_t)(byte - '0') < 10;
}

/* NULL unless there is at least one digit. */
static inline const uint8_t *number_skip_digits(const uint8_t *next, const uint8_t *end) {
    const uint8_t *start = next;
    while (next < end && number_is_digit(*next)) {
        next++;
    }
    return next == start ? NULL : next;
}

/* The end of the number without its exponent, or NULL if none starts at `next`. */
static inline const uint8_t *number_skip_decimal(const uint8_t *next, const uint8_t *end) {
    next += next < end && *next == '-';
    next = next < end && *next == '0' ? next + 1 : number_skip_digits(next, end);
    return next != NULL && next < end && *next == '.' ? number_skip_digits(next + 1, end) : next;
}

static inline const uint8_t *number_skip(const uint8_t *next, const uint8_t *end) {
    next = number_skip_decimal(next, end);
    if (next == NULL || next == end || (*next | 0x20) != 'e') {
        return next;
    }
    next++;
    return number_skip_digits(next + (next < end && (*next == '+' || *next == '-')), end);
}

/* `text` is a whole, valid number. False if its exponent is beyond 10^17 either way. */
bool number_parse(struct slice text, struct number *number);

#endif
