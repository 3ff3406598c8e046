/* A validating reader of JSON (RFC 8259) in one pass. Numbers stay text, and a name that an object
 * has twice is refused. It reads nothing outside the bytes that it is given. */
#ifndef CONSUMER_ORDER_JSON_H
#define CONSUMER_ORDER_JSON_H

#include "consumer/order/document.h"

/* Appends the one value that `text` holds; the fields borrow from `text`. On failure it appends
 * nothing, and sets the document's reason. */
bool json_scan(struct document *document, struct slice text);

#endif
