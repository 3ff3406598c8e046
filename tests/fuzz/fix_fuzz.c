/* A FIX message's fields lie in order inside it, and a tag leads to all its occurrences. */
#include "consumer/order/fingerprint.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct order order;
    const struct record record = {.value = {data, size}};
    order_begin(&order, &record);
    if (!order_open(&order, ORDER_FIX, NULL)) {
        must(order.reason.size > 0);
        return 0;
    }
    const struct field *fields = order.fix.document.fields;
    const uint8_t *end = data;
    for (const struct field *field = fields; field < fields + order.fix.document.count; field++) {
        must(field->text > end && field->text[-1] == '=');
        end = field->text + field->size;
        const struct field *found = fix_find(&order.fix, (uint32_t)field->name_hash);
        while (found->occurrence > field->occurrence) {
            found = fix_earlier(&order.fix, found);
        }
        must(found == field);
    }
    must(end <= data + size);
    (void)fingerprint_all(&order);
    order.record = NULL;
    return 0;
}
