/* An order query as a URL. */
#ifndef CONSUMER_HTTP_QUERY_H
#define CONSUMER_HTTP_QUERY_H

#include "consumer/decide/key.h"

#define HTTP_ORDERS_PATH "/v1/orders"

/* The URL that asks the instance at `base_url`. Release it with free(). */
char *http_query_url(const struct key_parts *query, const char *base_url);

#endif
