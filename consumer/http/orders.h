/* Answers "what happened to this order?" from committed state, without waiting for a broker. */
#ifndef CONSUMER_HTTP_ORDERS_H
#define CONSUMER_HTTP_ORDERS_H

#include "consumer/http/query.h"
#include "consumer/http/reply.h"
#include "consumer/http/sources.h"

struct http_reply http_orders_answer(const struct http_sources *sources,
                                     const struct key_parts *query);

#endif
