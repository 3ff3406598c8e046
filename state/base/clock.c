#include "state/base/clock.h"

#include <stdio.h>
#include <time.h>

static int64_t read_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_wall_ms(void) {
    return read_us(CLOCK_REALTIME) / 1000;
}

int64_t clock_steady_us(void) {
    return read_us(CLOCK_MONOTONIC);
}

int64_t clock_steady_ms(void) {
    return clock_steady_us() / 1000;
}

void clock_sleep_ms(int64_t duration_ms) {
    nanosleep(&(struct timespec){duration_ms / 1000, duration_ms % 1000 * 1000000}, NULL);
}

struct clock_text clock_format(int64_t time_ms) {
    struct clock_text out = {0};
    struct tm parts = {0};
    gmtime_r(&(time_t){time_ms / 1000}, &parts);
    size_t size = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &parts);
    (void)snprintf(out.text + size, sizeof out.text - size, ".%03dZ", (int)(time_ms % 1000));
    return out;
}
