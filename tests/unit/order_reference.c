#include "tests/unit/order_reference.h"

#include "consumer/order/json.h"

#include <jansson.h>
#include <stdlib.h>

static bool same_value(struct document *document, const struct field *field, const json_t *value) {
    if (field->kind < FIELD_ARRAY) {
        struct slice text = field_text(field);
        if (field->kind == FIELD_STRING) {
            return json_is_string(value) &&
                   slice_equal(text, (struct slice){(const uint8_t *)json_string_value(value),
                                                    json_string_length(value)});
        }
        if (field->kind == FIELD_NUMBER) {
            struct slice copy =
                arena_printf(&document->arena, "%.*s", (int)text.size, (const char *)text.data);
            return json_is_number(value) &&
                   strtod((const char *)copy.data, NULL) == json_number_value(value);
        }
        return field->kind == FIELD_NULL ? json_is_null(value)
               : text.data[0] == 't'     ? json_is_true(value)
                                         : json_is_false(value);
    }
    bool named = field->kind == FIELD_OBJECT;
    bool same = named ? json_is_object(value) && json_object_size(value) == field->size
                      : json_is_array(value) && json_array_size(value) == field->size;
    const struct field *member = field + 1;
    for (uint32_t i = 0; same && i < field->size; i++, member += member->span) {
        same = same_value(
            document, member,
            named ? json_object_getn(value, (const char *)member->name, member->name_size)
                  : json_array_get(value, i));
    }
    return same && member == field + field->span;
}

enum reference_result reference_compare(struct document *document, struct slice text) {
    document_reset(document);
    bool read = json_scan(document, text);
    /* jansson overlooks a zero byte after a number or a word. */
    if (memchr(text.data, 0, text.size) != NULL) {
        return read ? REFERENCE_DIFFERS : REFERENCE_BOTH_REFUSE;
    }
    json_error_t error;
    json_t *value = json_loadb((const char *)text.data, text.size,
                               JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL |
                                   JSON_DECODE_INT_AS_REAL,
                               &error);
    if (value == NULL) {
        bool limited = json_error_code(&error) == json_error_numeric_overflow ||
                       json_error_code(&error) == json_error_null_byte_in_key;
        return !read ? REFERENCE_BOTH_REFUSE : limited ? REFERENCE_SILENT : REFERENCE_DIFFERS;
    }
    bool same = read && same_value(document, document->fields, value);
    json_decref(value);
    if (!read && slice_starts_with(document->reason, slice_of("the value nests deeper"))) {
        return REFERENCE_SILENT;
    }
    return same ? REFERENCE_BOTH_READ : REFERENCE_DIFFERS;
}
