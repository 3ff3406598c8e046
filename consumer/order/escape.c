#include "consumer/order/escape.h"

#include "consumer/order/number.h"
#include "consumer/order/plain.h"
#include "state/base/text.h"

enum {
    UNIT_BYTES = 6, /* \uXXXX */
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_COUNT = 0x400,
};

static bool read_unit(const uint8_t *next, const uint8_t *end, uint32_t *unit) {
    if (end - next < UNIT_BYTES || next[0] != '\\' || next[1] != 'u') {
        return false;
    }
    *unit = 0;
    for (int i = 2; i < UNIT_BYTES; i++) {
        uint8_t letter = (uint8_t)((next[i] | 0x20) - 'a');
        if (!number_is_digit(next[i]) && letter >= 6) {
            return false;
        }
        *unit = *unit * 16 + (letter < 6 ? letter + 10U : next[i] - (uint32_t)'0');
    }
    return true;
}

/* The length of the escape at `next`, or 0 if it is none or half a surrogate pair. */
static size_t read_escape(const uint8_t *next, const uint8_t *end, uint32_t *character) {
    static const uint8_t meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                          ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    if (end - next >= 2 && meanings[next[1]] != 0) {
        *character = meanings[next[1]];
        return 2;
    }
    if (!read_unit(next, end, character)) {
        return 0;
    }
    uint32_t high = *character - HIGH_SURROGATE;
    if (high >= 2 * SURROGATE_COUNT) {
        return UNIT_BYTES;
    }
    uint32_t low = 0;
    if (high >= SURROGATE_COUNT || !read_unit(next + UNIT_BYTES, end, &low) ||
        low - LOW_SURROGATE >= SURROGATE_COUNT) {
        return 0;
    }
    *character = 0x10000 + high * SURROGATE_COUNT + (low - LOW_SURROGATE);
    return 2 * UNIT_BYTES;
}

static uint8_t *write_utf8(uint8_t *out, uint32_t character) {
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *out++ = (uint8_t)(leads[more] | character >> (6 * more));
    while (more-- > 0) {
        *out++ = (uint8_t)(0x80 | ((character >> (6 * more)) & 0x3f));
    }
    return out;
}

/* `text` is valid. No character is longer than its escape. */
static struct slice unescape(struct slice text, struct arena *arena) {
    uint8_t *start = arena_allocate(arena, text.size);
    uint8_t *out = start;
    for (const uint8_t *next = text.data, *end = next + text.size; next < end;) {
        if (*next == '\\') {
            uint32_t character = 0;
            next += read_escape(next, end, &character);
            out = write_utf8(out, character);
        } else {
            *out++ = *next++;
        }
    }
    return (struct slice){start, (size_t)(out - start)};
}

const char *escape_decode(const uint8_t **next, const uint8_t *end, struct arena *arena,
                          struct slice *text) {
    const uint8_t *start = *next;
    struct plain_text plain = {start, end, start, 0};
    bool escaped = false;
    for (size_t length = 0; (*next = plain_skip(&plain, *next)) < end; *next += length) {
        if (**next == '"') {
            *text = (struct slice){start, (size_t)(*next - start)};
            *text = escaped ? unescape(*text, arena) : *text;
            return NULL;
        }
        if (**next < 0x20) {
            return "a control character in a string must be escaped";
        }
        bool escape = **next == '\\';
        uint32_t character = 0;
        length = escape ? read_escape(*next, end, &character)
                        : text_utf8_length((struct slice){*next, (size_t)(end - *next)});
        if (length == 0) {
            return escape ? "a wrong escape or half a surrogate pair" : "the text is not UTF-8";
        }
        escaped |= escape;
    }
    return "expected a closing quote";
}
