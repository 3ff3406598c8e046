#include "consumer/shard/spans.h"

#include <sys/param.h>

static size_t count_expired(const struct spans *spans, int64_t horizon_ms) {
    size_t count = 0;
    while (count < spans->count && spans->items[count].expiry_ms < horizon_ms) {
        count++;
    }
    return count;
}

static void remove_spans(struct spans *spans, size_t first, size_t count) {
    spans->count -= count;
    memmove(&spans->items[first], &spans->items[first + count],
            (spans->count - first) * sizeof spans->items[0]);
}

/* Merging the two that cover the fewest offsets keeps the spans about even. */
static void merge_narrowest(struct spans *spans) {
    struct journal_span *items = spans->items;
    size_t best = 0;
    for (size_t i = 1; i + 2 < spans->count; i++) {
        if (items[i + 2].offset - items[i].offset < items[best + 2].offset - items[best].offset) {
            best = i;
        }
    }
    items[best].expiry_ms = MAX(items[best].expiry_ms, items[best + 1].expiry_ms);
    remove_spans(spans, best + 1, 1);
}

void spans_add(struct spans *spans, struct journal_span batch, int64_t horizon_ms) {
    remove_spans(spans, 0, count_expired(spans, horizon_ms));
    if (spans->count == SPANS_MAX) {
        merge_narrowest(spans);
    }
    spans->items[spans->count++] = batch;
}

uint64_t spans_oldest_needed(const struct spans *spans, int64_t horizon_ms, uint64_t otherwise) {
    size_t first = count_expired(spans, horizon_ms);
    return first < spans->count ? spans->items[first].sequence : otherwise;
}

void spans_encode(struct buffer *out, const struct spans *spans) {
    wire_put_varint(out, spans->count);
    for (size_t i = 0; i < spans->count; i++) {
        wire_put_varint(out, spans->items[i].sequence);
        wire_put_signed(out, spans->items[i].offset);
        wire_put_signed(out, spans->items[i].expiry_ms);
    }
}

void spans_decode(struct wire_reader *in, struct spans *spans) {
    uint64_t count = wire_get_varint(in);
    in->failed |= count > SPANS_MAX;
    spans->count = in->failed ? 0 : count;
    for (size_t i = 0; i < spans->count; i++) {
        spans->items[i].sequence = wire_get_varint(in);
        spans->items[i].offset = wire_get_signed(in);
        spans->items[i].expiry_ms = wire_get_signed(in);
    }
}
