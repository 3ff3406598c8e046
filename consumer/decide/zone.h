/* A time zone from the system's tzdata files (RFC 8536). It is read here because the C library
 * knows only one zone at a time, through the environment. Constant once loaded. */
#ifndef CONSUMER_DECIDE_ZONE_H
#define CONSUMER_DECIDE_ZONE_H

#include "state/base/arena.h"

enum {
    /* A zone's yearly rule is laid out up to here, and its last offset holds from then on. */
    ZONE_YEAR_MAX = 2200
};

struct zone_period {
    int64_t from_seconds;
    int64_t offset_seconds; /* east of Greenwich */
};

/* In order of time. The first has no beginning. */
struct zone {
    const struct zone_period *periods;
    size_t count;
};

/* Looks in $TZDIR, or else in /usr/share/zoneinfo. The periods live in `arena`. */
bool zone_load(const char *name, struct arena *arena, struct zone *zone);

/* The latest that the zone's clocks have shown up to that time, in seconds from 1970. It stands
 * still while an hour is repeated. */
int64_t zone_latest_local_seconds(const struct zone *zone, int64_t time_seconds);

#endif
