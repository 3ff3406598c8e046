/* Serves order queries, metrics and health checks on one thread. schemas/openapi.yaml describes the
 * requests and replies. */
#ifndef CONSUMER_HTTP_SERVER_H
#define CONSUMER_HTTP_SERVER_H

#include "consumer/http/listener.h"
#include "consumer/http/sources.h"
#include "consumer/http/token.h"

struct http_server;

/* Borrows all three; the listener's socket stays open after the stop. Without a token, which may be
 * NULL, order queries are answered on loopback only. */
struct http_server *http_server_start(const struct http_listener *listener,
                                      const struct http_token *token,
                                      const struct http_sources *sources, struct error *error);
void http_server_stop(struct http_server *server);

#endif
