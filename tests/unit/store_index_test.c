#include "state/store/index.h"
#include "tests/unit/store_fixture.h"

/* Distinct for distinct numbers, and spread like a hash. */
static uint64_t spread(uint64_t number, unsigned bits) {
    uint64_t mask = (UINT64_C(1) << bits) - 1;
    number = number * 0x9e3779b97f4a7c15 & mask;
    return (number ^ number >> 15) * 0xbf58476d1ce4e5b9 & mask;
}

static void put_new(struct index *index, uint64_t hash, uint32_t label) {
    index_make_room(index, 1);
    assert_int_equal(index_put(index, hash, label), INDEX_NO_LABEL);
}

static void grows_within_eight_bytes_a_hash(void **state) {
    (void)state;
    const unsigned bits = INDEX_HASH_BITS_MAX;
    struct index *index = index_create(bits, 0, 0);
    uint32_t label = 0;
    for (uint64_t i = 0; i < 2000000; i++) {
        label = i % 65536 == 0 ? index_acquire_label(index) : label;
        put_new(index, spread(i, bits), label);
        assert_int_equal(index_find(index, spread(i / 3, bits)), i / 3 / 65536 + 1);
        assert_true(index_memory_bytes(index) <= 8 * i + (3 << 20));
    }
    assert_int_equal(index_hash_count(index), 2000000);
    index_destroy(index);
}

static void reuses_labels_without_their_old_hashes(void **state) {
    (void)state;
    enum {
        LIVE = 50,
        EACH = 40
    };
    const unsigned bits = 32;
    struct index *index = index_create(bits, 0, 0);
    uint32_t labels[LIVE];
    for (uint64_t round = 0; round < 5000; round++) {
        if (round >= LIVE) {
            assert_int_equal(index_find(index, spread((round - LIVE) * EACH, bits)),
                             labels[round % LIVE]);
            index_retire_label(index, labels[round % LIVE]);
        }
        uint32_t label = labels[round % LIVE] = index_acquire_label(index);
        assert_true(label < 8 * LIVE);
        for (uint64_t i = 0; i < EACH; i++) {
            put_new(index, spread(round * EACH + i, bits), label);
        }
        for (uint64_t age = LIVE; age <= round && age < 8 * (uint64_t)LIVE; age++) {
            assert_int_equal(index_find(index, spread((round - age) * EACH, bits)), INDEX_NO_LABEL);
        }
    }
    assert_int_equal(index_hash_count(index), LIVE * EACH);
    assert_true(index_memory_bytes(index) < 200000);
    index_destroy(index);
}

static void keeps_hashes_that_crowd_one_line(void **state) {
    (void)state;
    const uint64_t last = (UINT64_C(1) << INDEX_HASH_BITS_MIN) - 1;
    struct index *index = index_create(INDEX_HASH_BITS_MIN, 0, 0);
    uint32_t first_label = index_acquire_label(index);
    uint32_t second_label = index_acquire_label(index);
    for (uint64_t i = 0; i < 1000; i++) {
        put_new(index, i, first_label);
        put_new(index, last - i, first_label);
    }
    for (uint64_t i = 0; i < 1000; i++) {
        assert_int_equal(index_put(index, last - i, second_label), first_label);
    }
    index_retire_label(index, first_label);
    for (uint64_t i = 0; i < 1000; i++) {
        index_make_room(index, 1);
        assert_int_equal(index_find(index, i), INDEX_NO_LABEL);
        assert_int_equal(index_find(index, last - i), second_label);
    }
    index_destroy(index);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(grows_within_eight_bytes_a_hash),
        cmocka_unit_test(reuses_labels_without_their_old_hashes),
        cmocka_unit_test(keeps_hashes_that_crowd_one_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
