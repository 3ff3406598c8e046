#include "tests/tools/traffic.h"

#include <stdbool.h>
#include <string.h>

enum purpose {
    ID_HIGH,
    ID_LOW,
    CONTENTS,
    IS_RETRY,
    DISTANCE,
    ROUTE
};

/* SplitMix64's finaliser. It is a bijection, which is what keeps ids apart. */
static uint64_t mix(uint64_t bits) {
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
}

static uint64_t draw(const struct traffic *traffic, enum purpose purpose, int64_t position) {
    const uint64_t stream = mix(((uint64_t)traffic->seed * 8) + purpose + 1);
    return mix(stream + ((uint64_t)position * 0x9e3779b97f4a7c15U));
}

static bool is_retry(const struct traffic *traffic, int64_t position) {
    return position > 0 &&
           (int64_t)(draw(traffic, IS_RETRY, position) % 100) < traffic->retry_percent;
}

int64_t traffic_order_at(const struct traffic *traffic, int64_t position) {
    if (!is_retry(traffic, position)) {
        return position;
    }
    const uint64_t span = (uint64_t)(traffic->retry_distance_max - traffic->retry_distance_min) + 1;
    const uint64_t bits = draw(traffic, DISTANCE, position);
    int64_t number = position - traffic->retry_distance_min - (int64_t)(bits % span);
    if (number < 0) {
        number = (int64_t)(bits % (uint64_t)position);
    }
    while (is_retry(traffic, number)) {
        number--;
    }
    return number;
}

uint64_t traffic_route_at(const struct traffic *traffic, int64_t position) {
    return draw(traffic, ROUTE, position);
}

/* snprintf would cost as much as producing the record does. */
static inline char *put(char *out, const char *text) {
    return mempcpy(out, text, strlen(text));
}

/* Writes `width` digits, and takes them out of `bits`. */
static inline char *put_digits(char *out, uint64_t *bits, unsigned base, int width) {
    for (int i = 0; i < width; i++) {
        *out++ = "0123456789abcdef"[*bits % base];
        *bits /= base;
    }
    return out;
}

static char *put_uuid(char *out, uint64_t high, uint64_t low) {
    out = put_digits(out, &high, 16, 8);
    out = put_digits(put(out, "-"), &high, 16, 4);
    out = put_digits(put(out, "-4"), &high, 16, 3);
    out = put_digits(put(out, "-a"), &high, 16, 1);
    out = put_digits(out, &low, 16, 2);
    return put_digits(put(out, "-"), &low, 16, 12);
}

void traffic_write(const struct traffic *traffic, int64_t number, struct traffic_order *order) {
    static const char *const symbols[] = {"BTC-USD", "ETH-USD", "SOL-USD", "EUR-USD",
                                          "GBP-USD", "USD-JPY", "XAU-USD", "BTC-EUR"};
    const uint64_t low = draw(traffic, ID_LOW, number);
    uint64_t bits = draw(traffic, CONTENTS, number);
    uint64_t clock = mix(bits);

    order->id = put(order->json, "{\"client_order_id\":\"");
    char *out = put_uuid(order->id, draw(traffic, ID_HIGH, number), low);
    order->account = put(out, "\",\"account_id\":\"");
    out = put_digits(put(order->account, "ACCT-"), &bits, 10, 5);
    out = put(put(out, "\",\"type\":\"new\",\"symbol\":\""), symbols[low >> 61U]);
    out = put(put(out, "\",\"side\":\""), (low >> 60U) % 2 == 0 ? "buy" : "sell");
    out = put_digits(put(out, "\",\"order_type\":\"limit\",\"quantity\":1"), &bits, 10, 2);
    out = put_digits(put(out, "."), &bits, 10, 2);
    out = put_digits(put(out, ",\"price\":4"), &bits, 10, 4);
    out = put_digits(put(out, "."), &bits, 10, 2);
    out = put_digits(put(out, ",\"time_in_force\":\"GTC\",\"gateway\":\"gw-"), &bits, 10, 2);
    out = put_digits(put(out, "\",\"req_time\":17"), &clock, 10, 11);
    order->size = (size_t)(put(out, "}") - order->json);
}
