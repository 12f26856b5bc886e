// Preloaded into a process, this adds an offset to each of its readings of the wall clock. The offset, in milliseconds,
// is the target of the symbolic link that LINKSTONE_TEST_CLOCK names.
//
// Nothing here takes a lock or memory, because PostgreSQL reads the clock inside signal handlers. libfaketime opens a
// stream for each reading, which corrupts the heap of a back end that the signal finds inside malloc.

#define _GNU_SOURCE
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const int64_t NANOS_PER_SECOND = 1000000000;

static int64_t offset_nanos(void) {
    const char *link = getenv("LINKSTONE_TEST_CLOCK");
    char digits[24] = {0};
    const int callers_errno = errno;
    const int64_t millis = link && readlink(link, digits, sizeof digits - 1) > 0 ? strtoll(digits, NULL, 10) : 0;
    errno = callers_errno;
    return millis * 1000000;
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    if (syscall(SYS_clock_gettime, clock, now) != 0) {
        return -1;
    }
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) {
        const int64_t nanos = now->tv_sec * NANOS_PER_SECOND + now->tv_nsec + offset_nanos();
        now->tv_sec = nanos / NANOS_PER_SECOND;
        now->tv_nsec = nanos % NANOS_PER_SECOND;
    }
    return 0;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
    (void)zone;
    struct timespec exact = {0};
    const int outcome = clock_gettime(CLOCK_REALTIME, &exact);
    now->tv_sec = exact.tv_sec;
    now->tv_usec = exact.tv_nsec / 1000;
    return outcome;
}

time_t time(time_t *now) {
    struct timespec exact = {0};
    clock_gettime(CLOCK_REALTIME, &exact);
    if (now) {
        *now = exact.tv_sec;
    }
    return exact.tv_sec;
}
