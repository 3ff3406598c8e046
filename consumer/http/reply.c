#include "consumer/http/reply.h"

#include "state/base/clock.h"
#include "state/base/text.h"

struct http_reply http_reply_error(enum http_status status, const char *format, ...) {
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    json_t *body = json_pack("{so}", "error", http_json_text(buffer_slice(&text)));
    buffer_free(&text);
    return (struct http_reply){.status = status, .body = body};
}

json_t *http_json_text(struct slice bytes) {
    if (bytes.size == 0) {
        return json_null();
    }
    json_t *string = json_stringn((const char *)bytes.data, bytes.size);
    if (string == NULL) {
        struct buffer text = {0};
        text_append_printable(&text, bytes);
        string = json_string(buffer_text(&text));
        buffer_free(&text);
    }
    return string;
}

json_t *http_json_time(int64_t time_ms) {
    return time_ms > 0 ? json_string(clock_format(time_ms).text) : json_null();
}

json_t *http_json_count(int64_t count) {
    return count >= 0 ? json_integer(count) : json_null();
}
