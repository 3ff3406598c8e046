#include "consumer/cli/text_file.h"

#include "state/base/text.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>

enum {
    /* Thousands of rules, or a bundle of certificates, fit many times over. */
    FILE_MIB_MAX = 16,
    READ_BYTES = 1 << 16
};

bool text_file_check_encoding(struct slice start, struct error *error) {
    if (text_looks_like_utf16(start)) {
        return error_set(error, EXIT_USAGE,
                         "the text is UTF-16: save it as UTF-8, or convert it with "
                         "'iconv -f UTF-16 -t UTF-8'");
    }
    return true;
}

bool text_file_read(const char *path, struct buffer *text, struct error *error) {
    FILE *file = fopen(path, "rbe");
    if (file == NULL) {
        return error_set(error, EXIT_USAGE, "%s", strerror(errno));
    }
    while (!feof(file) && !ferror(file) && text->size <= FILE_MIB_MAX << 20) {
        uint8_t *room = buffer_reserve(text, READ_BYTES);
        text->size += fread(room, 1, READ_BYTES, file);
    }
    int failure = ferror(file) ? errno : 0;
    (void)fclose(file);
    if (failure != 0) {
        return error_set(error, EXIT_USAGE, "%s", strerror(failure));
    }
    if (text->size > FILE_MIB_MAX << 20) {
        return error_set(error, EXIT_USAGE, "the file is over the limit of %d MiB", FILE_MIB_MAX);
    }
    struct slice unmarked = text_skip_byte_order_mark(buffer_slice(text));
    if (unmarked.size < text->size) {
        memmove(text->data, unmarked.data, unmarked.size);
        text->size = unmarked.size;
    }
    return text_file_check_encoding(buffer_slice(text), error);
}

/* jansson keeps no positions, but says where a value ends, which is enough to walk the text. */

static void skip_punctuation(struct slice *rest) {
    while (rest->size > 0 && strchr(" \t\r\n,:", rest->data[0]) != NULL) {
        *rest = slice_after(*rest, 1);
    }
}

/* NULL at the end of an object or array. */
static json_t *take_value(struct slice *rest) {
    json_error_t end;
    json_t *value = json_loadb((const char *)rest->data, rest->size,
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &end);
    if (value != NULL) {
        *rest = slice_after(*rest, (size_t)end.position);
        skip_punctuation(rest);
    }
    return value;
}

/* Moves `pointer` past its first token if that is `name`. */
static bool take_token(const char **pointer, const char *name) {
    const char *at = *pointer + 1;
    for (; *name != 0; name++) {
        bool escaped = at[0] == '~' && (at[1] == '0' || at[1] == '1');
        if ((escaped ? "~/"[at[1] - '0'] : at[0]) != *name) {
            return false;
        }
        at += 1 + escaped;
    }
    if (*at != '/' && strncmp(at, ": ", 2) != 0) {
        return false;
    }
    *pointer = at;
    return true;
}

/* Moves `value` to its member or element that the first token of `pointer` names. */
static bool descend(struct slice *value, const char **pointer) {
    if (**pointer != '/' || (value->data[0] != '{' && value->data[0] != '[')) {
        return false;
    }
    struct slice rest = slice_after(*value, 1);
    skip_punctuation(&rest);
    for (size_t index = 0;; index++) {
        json_t *name = value->data[0] == '{' ? take_value(&rest) : json_sprintf("%zu", index);
        bool found = name != NULL && take_token(pointer, json_string_value(name));
        json_decref(name);
        if (found) {
            *value = rest;
            return true;
        }
        json_t *skipped = take_value(&rest);
        if (skipped == NULL) {
            return false;
        }
        json_decref(skipped);
    }
}

int text_file_json_line(struct slice json, const char *pointer) {
    struct slice value = json;
    skip_punctuation(&value);
    while (descend(&value, &pointer)) {
    }
    int line = 1;
    for (const uint8_t *at = json.data; at < value.data; at++) {
        line += *at == '\n';
    }
    return line;
}
