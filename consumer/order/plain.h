/* Finds the end of a run of plain bytes: ASCII that a JSON string holds as it is. Most of an order
 * is such runs. Neither function reads at or past `end`. */
#ifndef CONSUMER_ORDER_PLAIN_H
#define CONSUMER_ORDER_PLAIN_H

#include <stdint.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

static inline const uint8_t *plain_skip_portable(const uint8_t *next, const uint8_t *end) {
    while (next < end && *next >= 0x20 && *next < 0x80 && *next != '"' && *next != '\\') {
        next++;
    }
    return next;
}

static inline const uint8_t *plain_skip(const uint8_t *next, const uint8_t *end) {
#ifdef __SSE2__
    for (; end - next >= 16; next += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)next);
        /* The comparison is signed, so bytes from 0x80 up are below the space too. */
        __m128i stops = _mm_or_si128(_mm_cmplt_epi8(bytes, _mm_set1_epi8(0x20)),
                                     _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                                  _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'))));
        unsigned mask = (unsigned)_mm_movemask_epi8(stops);
        if (mask != 0) {
            return next + (unsigned)__builtin_ctz(mask);
        }
    }
#endif
    return plain_skip_portable(next, end);
}

#endif
