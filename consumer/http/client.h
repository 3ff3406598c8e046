/* Asks a running instance about an order. */
#ifndef CONSUMER_HTTP_CLIENT_H
#define CONSUMER_HTTP_CLIENT_H

#include "consumer/http/query.h"
#include "consumer/http/token.h"
#include "state/base/buffer.h"

/* Follows redirects to the owner, with the token, which may be NULL. Anything but an answer is an
 * error, with the instance's own words. */
bool http_client_ask(const char *base_url, const struct http_token *token,
                     const struct key_parts *query, struct buffer *answer, struct error *error);

#endif
