/* Looking for spare memory must cost the process that looks nothing. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/spare.h"
#include "tests/support/test.h"

#define MB ((size_t)1 << 20)

static size_t status_bytes(const char *key)
{
    struct pool pool = {0};
    struct error err;
    struct bytes status;
    assert_ok(file_read(&pool, "/proc/self/status", &status, &err), &err);
    const char *line = memmem(status.data, status.size, key, strlen(key));
    assert_non_null(line);
    size_t bytes = strtoul(line + strlen(key), NULL, 10) << 10;
    pool_free(&pool);
    return bytes;
}

static long page_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

static void a_program_that_locks_its_memory_gets_no_pages(void **state)
{
    (void)state;
    assert_true(spare_memory(2, MB)); /* which brings the code in */
    mlockall(MCL_FUTURE);
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool locks = status_bytes("VmLck:") > 0;
    munmap(page, 1);
    long before = page_faults();
    bool spare = spare_memory(1, MB);
    long faults = page_faults() - before;
    munlockall();
    if (!locks || !spare)
        skip(); /* sanitizers ignore mlockall, and a limit may be lower */
    assert_in_range(faults, 0, 128);
}

static void other_threads_keep_their_room_under_a_limit(void **state)
{
    (void)state;
    struct rlimit usual, tight;
    getrlimit(RLIMIT_AS, &usual);
    size_t peak = status_bytes("VmPeak:"), room = peak - status_bytes("VmSize:") + 200 * MB;
    rlim_t limit = (rlim_t)peak + 200 * MB;
    if (setrlimit(RLIMIT_AS, &(struct rlimit){limit, usual.rlim_max}) != 0 ||
        getrlimit(RLIMIT_AS, &tight) != 0 || tight.rlim_cur != limit)
        skip(); /* an emulator ignores it */
    bool less = spare_memory(4, room / 5), more = spare_memory(4, room / 3);
    setrlimit(RLIMIT_AS, &usual);
    assert_true(less && !more);
    assert_in_range(status_bytes("VmPeak:"), peak, peak + room / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_that_locks_its_memory_gets_no_pages),
        cmocka_unit_test(other_threads_keep_their_room_under_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
