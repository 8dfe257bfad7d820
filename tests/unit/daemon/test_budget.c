#include "daemon/limits/budget.h"
#include "tests/support/test.h"

enum { KB = 1024, MB = 1024 * KB };

static void large_uploads_leave_room_for_a_small_frame(void **state)
{
    (void)state;
    struct budget budget = {.limit = 128 * (size_t)MB};
    struct error err;
    size_t held = 0;
    while (budget_take_more(&budget, held, KB, "a call", &err))
        held += KB;
    assert_int_equal(err.code, ERR_BUSY);
    assert_int_equal(budget_left(&budget), 4 * (size_t)MB);
    assert_false(budget_take(&budget, MB, "a large picture", &err));
    assert_ok(budget_take(&budget, (size_t)3 * 224 * 224, "a camera's frame", &err), &err);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_uploads_leave_room_for_a_small_frame)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
