/* The stage's figures in Prometheus's text format. */
#ifndef CONSUMER_HTTP_METRICS_H
#define CONSUMER_HTTP_METRICS_H

#include "consumer/http/sources.h"

#define HTTP_METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

void http_metrics_write(const struct http_sources *sources, struct buffer *out);

#endif
