#include "consumer/decide/horizon.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    NOW_MS = 100000000,
    GRACE_MS = 1000
};

static struct horizon_partition after(int count, int64_t timestamp_ms, bool drained) {
    struct horizon_partition partition = horizon_partition_at(HORIZON_NO_PROGRESS);
    for (int i = 0; i < count; i++) {
        horizon_observe(&partition, timestamp_ms, NOW_MS);
    }
    partition.drained = drained;
    return partition;
}

static int64_t horizon_of(struct horizon_partition left, struct horizon_partition right) {
    return horizon_advance(0, (struct horizon_partition[]){left, right}, 2, GRACE_MS);
}

static void one_stray_timestamp_is_no_progress(void **state) {
    (void)state;
    for (int count = 0; count < 200; count++) {
        struct horizon_partition partition = after(count, 5000, true);
        horizon_observe(&partition, NOW_MS, NOW_MS);
        assert_int_equal(horizon_progress(&partition), count > 0 ? 5000 : HORIZON_NO_PROGRESS);
    }
}

static void a_hundred_records_move_progress(void **state) {
    (void)state;
    struct horizon_partition partition = after(51, 5000, true);
    for (int i = 0; i < 100; i++) {
        horizon_observe(&partition, 9000, NOW_MS);
    }
    assert_int_equal(horizon_progress(&partition), 9000);
}

static void the_future_is_capped_or_ignored(void **state) {
    (void)state;
    struct horizon_partition ahead = after(100, NOW_MS + 60000, true);
    assert_int_equal(horizon_progress(&ahead), NOW_MS);
    assert_int_equal(horizon_of(after(100, (int64_t)2 * NOW_MS, true), after(100, -1, true)), 0);
}

static void only_a_partition_that_is_behind_holds_the_horizon(void **state) {
    (void)state;
    assert_int_equal(horizon_of(after(9, 5000, false), after(9, 9000, true)), 4000);
    assert_int_equal(horizon_of(after(9, 5000, true), after(9, 9000, false)), 8000);
    assert_int_equal(horizon_of(after(9, 5000, true), after(9, 9000, true)), 8000);
    assert_int_equal(horizon_of(after(0, 0, false), after(9, 9000, true)), 0);
    assert_int_equal(horizon_of(after(0, 0, true), after(9, 9000, true)), 8000);
}

static void the_horizon_never_falls(void **state) {
    (void)state;
    struct horizon_partition old = after(100, 5000, true);
    assert_int_equal(horizon_advance(7000, &old, 1, GRACE_MS), 7000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_stray_timestamp_is_no_progress),
        cmocka_unit_test(a_hundred_records_move_progress),
        cmocka_unit_test(the_future_is_capped_or_ignored),
        cmocka_unit_test(only_a_partition_that_is_behind_holds_the_horizon),
        cmocka_unit_test(the_horizon_never_falls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
