#include "base/rng.h"
#include "engine/tail/operators.h"
#include "tests/support/test.h"

enum { PLACES = 40, BOXES = 1000, CLASSES = 2, ROWS = PLACES * CLASSES + 3 };

/* Box i lies on place i % PLACES, and places do not touch. So the best of each place is kept. */
static void the_best_box_of_each_place_and_class_is_kept_in_order(void **state)
{
    (void)state;
    static float corners[BOXES][4], scores[BOXES][CLASSES], rows[ROWS][TAIL_SUPPRESS_ROW];
    float best[PLACES][CLASSES] = {0};
    struct rng rng = {1};
    for (int i = 0; i < BOXES; i++) {
        int place = i % PLACES;
        corners[i][0] = (float)(20 * place + rng_unit(&rng));
        corners[i][2] = corners[i][0] + 10;
        corners[i][3] = 10;
        for (int c = 0; c < CLASSES; c++) {
            /* All boxes of one place outscore the next, so most of the best are hidden. */
            scores[i][c] = (float)(1 + place * 8 + rng_between(&rng, 0, 7));
            best[place][c] = MAX(best[place][c], scores[i][c]);
        }
    }
    const struct tail_operand operands[] = {{{2, {BOXES, 4}}, corners[0]},
                                            {{2, {BOXES, CLASSES}}, scores[0]}};
    struct tail_operation suppress = {
        TAIL_SUPPRESS, {2, {ROWS, TAIL_SUPPRESS_ROW}}, {1, 0.5, BOXES}};
    tail_operation_run(&suppress, operands, 2, rows[0]);

    for (int r = 0; r < PLACES * CLASSES; r++) {
        int box = (int)rows[r][0], class = (int)rows[r][1];
        assert_int_equal(box % PLACES, PLACES - 1 - r / CLASSES);
        assert_true(rows[r][2] == best[box % PLACES][class] && rows[r][2] == scores[box][class]);
        assert_true(r % CLASSES == 0 ||
                    (rows[r][1] != rows[r - 1][1] && rows[r][2] <= rows[r - 1][2]));
        for (int earlier = box - PLACES; earlier >= 0; earlier -= PLACES)
            assert_true(scores[earlier][class] < rows[r][2]);
    }
    for (int r = PLACES * CLASSES; r < ROWS; r++)
        assert_true(rows[r][0] == BOXES && rows[r][2] == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_box_of_each_place_and_class_is_kept_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
