/* A reply in JSON, and the values that replies and reports share. */
#ifndef CONSUMER_HTTP_REPLY_H
#define CONSUMER_HTTP_REPLY_H

#include "state/base/slice.h"

#include <jansson.h>

enum http_status {
    HTTP_OK = 200,
    HTTP_REDIRECT = 307,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_BAD_METHOD = 405,
    HTTP_UNAVAILABLE = 503,
};

/* Whoever sends it releases both pointers. */
struct http_reply {
    enum http_status status;
    json_t *body;
    char *location; /* of a redirect */
};

/* Its body is {"error": text}. */
__attribute__((format(printf, 2, 3))) struct http_reply http_reply_error(enum http_status status,
                                                                         const char *format, ...);

/* Null if empty. Bytes that are not UTF-8 make it printable text, with \xNN. */
json_t *http_json_text(struct slice bytes);
/* Null unless positive. */
json_t *http_json_time(int64_t time_ms);
/* Null if negative. */
json_t *http_json_count(int64_t count);

#endif
