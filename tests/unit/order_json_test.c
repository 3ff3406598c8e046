#include "consumer/order/json.h"
#include "consumer/order/plain.h"
#include "state/base/buffer.h"
#include "state/base/must.h"
#include "tests/unit/order_reference.h"

#include <setjmp.h>
#include <stdlib.h>

#include <cmocka.h>

/* Each text is in memory of its exact size, so the sanitizer sees any read past its end. */
static void agrees_with_jansson_on_damaged_texts(void **state) {
    (void)state;
    static const char sound[] =
        "{\"id\":\"a long enough plain run\",\"n\":[-0.5e+3,0,12,true,false,null,{}],\r\n"
        "\"ia\" : \"\\u00e9\\ud83d\\ude00\\n\",\"\\u0069b\":{\"订单\":[[]],\"é\":1E2}}";
    static const char damage[] = "\"\\{}[]:,-+.0129eEuabd \t\n\x01\x80\xc3\xed\xf4";
    struct document document = {0};
    unsigned seed = 1;
    size_t counts[REFERENCE_DIFFERS + 1] = {0};
    for (int round = 0; round < 30000; round++) {
        size_t size = round % 8 == 0 ? 1 + (size_t)rand_r(&seed) % strlen(sound) : strlen(sound);
        uint8_t *text = memcpy(must_allocate(size, 1), sound, size);
        for (int i = 0; i < round % 3; i++) {
            text[(size_t)rand_r(&seed) % size] =
                (uint8_t)damage[(size_t)rand_r(&seed) % sizeof damage];
        }
        counts[reference_compare(&document, (struct slice){text, size})]++;
        free(text);
    }
    assert_int_equal(counts[REFERENCE_DIFFERS], 0);
    assert_true(counts[REFERENCE_BOTH_READ] > 10000 && counts[REFERENCE_BOTH_REFUSE] > 10000);
    document_free(&document);
}

static void vector_and_portable_paths_stop_at_the_same_byte(void **state) {
    (void)state;
    uint8_t text[150];
    for (size_t place = 0; place < sizeof text; place++) {
        for (int byte = 0; byte < 256; byte++) {
            memset(text, 'a', sizeof text);
            text[place] = (uint8_t)byte;
            struct plain_text plain = {text, text + sizeof text, text, 0};
            for (const uint8_t *next = text; next <= plain.end; next += 25) {
                assert_ptr_equal(plain_skip(&plain, next), plain_skip_portable(next, plain.end));
            }
        }
    }
}

static void expect(struct buffer *text, const char *reason) {
    struct document document = {0};
    assert_int_equal(json_scan(&document, buffer_slice(text)), reason == NULL);
    assert_true(reason == NULL || slice_equal(document.reason, slice_of(reason)));
    document_free(&document);
    buffer_free(text);
}

static void finds_a_repeated_name_in_objects_of_any_size(void **state) {
    (void)state;
    static const int sizes[] = {1, 47, 48, 49, 20000};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        struct buffer text = {0};
        buffer_printf(&text, "[{\"k0\":{");
        for (int member = 0; member < sizes[i / 2]; member++) {
            buffer_printf(&text, "\"k%d\":[1],", member);
        }
        buffer_printf(&text, "\"%s\":1}}]", i % 2 == 0 ? "other" : "\\u006b0");
        expect(&text, i % 2 == 0 ? NULL : "the field name \"k0\" is repeated");
    }
}

static void reads_up_to_its_limits_and_no_further(void **state) {
    (void)state;
    for (int past = 0; past <= 1; past++) {
        struct buffer text = {0};
        for (int i = 0; i < 2 * (DOCUMENT_DEPTH_MAX + past); i++) {
            buffer_append_byte(&text, i < DOCUMENT_DEPTH_MAX + past ? '[' : ']');
        }
        expect(&text, past ? "the value nests deeper than 64 levels" : NULL);
        for (int i = 1; i < DOCUMENT_FIELDS_MAX + past; i++) {
            buffer_append(&text, i == 1 ? "[0" : ",0", 2);
        }
        buffer_append_byte(&text, ']');
        expect(&text, past ? "the value has more than 262144 fields" : NULL);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_jansson_on_damaged_texts),
        cmocka_unit_test(vector_and_portable_paths_stop_at_the_same_byte),
        cmocka_unit_test(finds_a_repeated_name_in_objects_of_any_size),
        cmocka_unit_test(reads_up_to_its_limits_and_no_further),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
