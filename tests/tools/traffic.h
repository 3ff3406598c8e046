/* Seeded order traffic. Every record has a position, and is a pure function of it: either a new
 * order, which takes the position as its number, or a byte-for-byte retry of an earlier one.
 * So a load of any size needs no memory, and a later load can retry an earlier one's orders. */
#ifndef TESTS_TOOLS_TRAFFIC_H
#define TESTS_TOOLS_TRAFFIC_H

#include <stddef.h>
#include <stdint.h>

enum {
    TRAFFIC_ID_BYTES = 36,
    TRAFFIC_ACCOUNT_BYTES = 10,
    TRAFFIC_ORDER_BYTES_MAX = 320
};

struct traffic {
    int64_t seed;
    int64_t retry_percent;
    int64_t retry_distance_min; /* how many positions back a retry reaches */
    int64_t retry_distance_max;
};

struct traffic_order {
    char json[TRAFFIC_ORDER_BYTES_MAX];
    size_t size;
    char *id;      /* TRAFFIC_ID_BYTES inside `json` */
    char *account; /* TRAFFIC_ACCOUNT_BYTES inside `json` */
};

/* The number of the order sent at `position`: the position itself, unless it is a retry. */
int64_t traffic_order_at(const struct traffic *traffic, int64_t position);

/* Bits that choose a topic and partition for `position`, whatever order is sent there. */
uint64_t traffic_route_at(const struct traffic *traffic, int64_t position);

/* Writes the order of that number. Under one seed, different numbers have different ids. */
void traffic_write(const struct traffic *traffic, int64_t number, struct traffic_order *order);

#endif
