/* Monotonic time. */
#pragma once

#include <stdint.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

uint64_t clock_ns(void);

static inline double us_of_ns(uint64_t ns)
{
    return (double)ns / NS_PER_US;
}

/* Sleeps until clock_ns() reaches `deadline_ns`, whatever signals arrive. */
void clock_sleep_until(uint64_t deadline_ns);
