/* jansson as the reference for the JSON scanner. */
#ifndef TESTS_UNIT_ORDER_REFERENCE_H
#define TESTS_UNIT_ORDER_REFERENCE_H

#include "consumer/order/document.h"

enum reference_result {
    REFERENCE_BOTH_READ,
    REFERENCE_BOTH_REFUSE,
    REFERENCE_SILENT, /* the text is past a limit that only one of them has */
    REFERENCE_DIFFERS,
};

enum reference_result reference_compare(struct document *document, struct slice text);

#endif
