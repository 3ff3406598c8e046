/* The system's clocks, and times as text. */
#ifndef STATE_BASE_CLOCK_H
#define STATE_BASE_CLOCK_H

#include <stdint.h>

struct clock_text {
    char text[40];
};

int64_t clock_wall_ms(void);
int64_t clock_steady_us(void);
int64_t clock_steady_ms(void);
void clock_sleep_ms(int64_t duration_ms);

/* As 2026-01-31T09:30:00.000Z. */
struct clock_text clock_format(int64_t time_ms);

#endif
