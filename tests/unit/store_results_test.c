#include "state/store/results.h"

#include "state/base/directory.h"
#include "state/base/must.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    HOUR_MS = 3600000
};

struct fixture {
    char directory[64];
    struct result_store *store;
    struct arena arena;
    struct error error;
};

static bool only_held_is_needed(void *context, struct slice key, const struct result *result) {
    (void)context;
    (void)result;
    return slice_equal(key, slice_of("held"));
}

static void reopen(struct fixture *fixture) {
    if (fixture->store != NULL) {
        result_store_close(fixture->store);
    }
    fixture->store = result_store_open(
        &(struct result_store_options){fixture->directory, only_held_is_needed, NULL},
        &fixture->error);
    assert_non_null(fixture->store);
}

static int set_up(void **state) {
    struct fixture *fixture = *state = must_allocate(1, sizeof *fixture);
    snprintf(fixture->directory, sizeof fixture->directory, "/tmp/order-dedup-results-XXXXXX");
    assert_non_null(mkdtemp(fixture->directory));
    reopen(fixture);
    return 0;
}

static int tear_down(void **state) {
    struct fixture *fixture = *state;
    result_store_close(fixture->store);
    directory_remove(fixture->directory);
    arena_free(&fixture->arena);
    free(fixture);
    return 0;
}

/* Its offset tells it from the others. */
static void add(struct fixture *fixture, const char *key, int64_t time_ms, int64_t offset,
                const char *order_source) {
    result_store_add(fixture->store, slice_of(key),
                     &(struct result){.time_ms = time_ms,
                                      .offset = offset,
                                      .order_source = slice_of(order_source)});
    assert_true(result_store_commit(fixture->store, slice_of(key), &fixture->error));
}

static struct entry order(const char *key, int64_t seen_ms) {
    return (struct entry){.key = slice_of(key), .seen_ms = seen_ms, .expiry_ms = seen_ms + HOUR_MS};
}

/* The offset of the order's result, or -1. */
static int64_t answer(struct fixture *fixture, struct entry entry) {
    struct result result;
    enum store_status status = result_store_find(fixture->store, &entry, &fixture->arena, &result);
    assert_true(status == STORE_OK || status == STORE_ABSENT);
    return status == STORE_OK ? result.offset : -1;
}

static void the_earliest_result_answers_in_any_order_of_arrival(void **state) {
    add(*state, "k", 300, 3, "");
    add(*state, "k", 255, 1, "");
    add(*state, "k", 256, 2, "");
    add(*state, "k", 255, 1, "");
    add(*state, "k1", 0, 4, "");
    assert_int_equal(answer(*state, order("k", 0)), 1);
    assert_int_equal(answer(*state, order("k2", 0)), -1);
}

static void an_earlier_orders_result_is_not_joined(void **state) {
    add(*state, "k", HOUR_MS, 1, "");
    assert_int_equal(answer(*state, order("k", HOUR_MS + RESULT_SKEW_MAX_MS)), 1);
    assert_int_equal(answer(*state, order("k", HOUR_MS + RESULT_SKEW_MAX_MS + 1)), -1);

    struct entry again = order("k", HOUR_MS + 1);
    again.replaces = true;
    assert_int_equal(answer(*state, again), -1);
    add(*state, "k", HOUR_MS + 1, 2, "");
    assert_int_equal(answer(*state, again), 2);
}

static void a_copied_source_header_outranks_the_clocks(void **state) {
    struct entry entry = order("k", HOUR_MS);
    entry.original = (struct place){0, 2, 17};
    add(*state, "k", HOUR_MS, 1, "orders:12:17");
    assert_int_equal(answer(*state, entry), -1);
    add(*state, "k", 0, 2, "orders:2:17");
    assert_int_equal(answer(*state, entry), 2);
}

static void compaction_drops_only_old_results_whose_order_is_gone(void **state) {
    struct fixture *fixture = *state;
    add(fixture, "gone", 999, 1, "");
    add(fixture, "held", 999, 2, "");
    add(fixture, "recent", 1000, 3, "");
    result_store_expire(fixture->store, 1000);
    result_store_compact(fixture->store);
    assert_int_equal(answer(fixture, order("gone", 0)), -1);
    assert_int_equal(answer(fixture, order("held", 0)), 2);
    assert_int_equal(answer(fixture, order("recent", 0)), 3);
}

static void assert_checkpoint(struct fixture *fixture, const char *expected) {
    struct buffer checkpoint = {0};
    result_store_checkpoint(fixture->store, &checkpoint);
    assert_string_equal(buffer_text(&checkpoint), expected);
    buffer_free(&checkpoint);
}

static void it_reopens_at_its_checkpoint_or_empty_if_corrupt(void **state) {
    struct fixture *fixture = *state;
    add(fixture, "k", 0, 1, "");
    result_store_add(fixture->store, slice_of("uncommitted"), &(struct result){0});
    reopen(fixture);
    assert_checkpoint(fixture, "k");
    assert_int_equal(answer(fixture, order("k", 0)), 1);
    assert_int_equal(answer(fixture, order("uncommitted", 0)), -1);

    char *path = must_format("%s/CURRENT", fixture->directory);
    assert_int_equal(truncate(path, 3), 0);
    free(path);
    reopen(fixture);
    assert_checkpoint(fixture, "");
    assert_int_equal(answer(fixture, order("k", 0)), -1);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(the_earliest_result_answers_in_any_order_of_arrival),
        TEST(an_earlier_orders_result_is_not_joined),
        TEST(a_copied_source_header_outranks_the_clocks),
        TEST(compaction_drops_only_old_results_whose_order_is_gone),
        TEST(it_reopens_at_its_checkpoint_or_empty_if_corrupt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
