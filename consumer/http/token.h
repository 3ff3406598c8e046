/* The bearer token that order queries carry. */
#ifndef CONSUMER_HTTP_TOKEN_H
#define CONSUMER_HTTP_TOKEN_H

#include "state/base/error.h"

enum {
    HTTP_TOKEN_BYTES_MIN = 16, /* nothing slows down guessing, so it must be long */
    HTTP_TOKEN_BYTES_MAX = 512,
};

/* Padded with zeros. */
struct http_token {
    char text[HTTP_TOKEN_BYTES_MAX + 1];
};

/* White space and a byte order mark around the token are left out. No error shows its text. */
bool http_token_read(const char *path, struct http_token *token, struct error *error);

/* `authorization` is the header's value, or NULL. The time taken says nothing of the token. */
bool http_token_admits(const struct http_token *token, const char *authorization);

#endif
