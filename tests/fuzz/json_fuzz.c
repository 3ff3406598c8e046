/* The scanner and jansson take the same texts, and read the same values. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/order_reference.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct document document;
    must(reference_compare(&document, (struct slice){data, size}) != REFERENCE_DIFFERS);
    return 0;
}
