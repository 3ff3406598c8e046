#include "consumer/http/query.h"

#include "state/base/buffer.h"

#include <ctype.h>

static void append_parameter(struct buffer *url, const char *name, struct slice value) {
    buffer_printf(url, "%s%s=", url->data[url->size - 1] == '?' ? "" : "&", name);
    for (size_t i = 0; i < value.size; i++) {
        buffer_printf(url, isalnum(value.data[i]) || value.data[i] == '-' ? "%c" : "%%%02X",
                      value.data[i]);
    }
}

char *http_query_url(const struct key_parts *query, const char *base_url) {
    struct buffer url = {0};
    buffer_printf(&url, "%s", base_url);
    if (url.data[url.size - 1] == '/') {
        url.size--;
    }
    buffer_printf(&url, HTTP_ORDERS_PATH "?");
    for (size_t i = 0; i < query->count; i++) {
        append_parameter(&url, "key", query->parts[i]);
    }
    if (query->space.size > 0) {
        append_parameter(&url, "namespace", query->space);
    }
    if (query->day.size > 0) {
        append_parameter(&url, "day", query->day);
    }
    buffer_append_byte(&url, '\0');
    return (char *)url.data;
}
