#include "tests/unit/decide_story.h"

enum {
    STEPS_MAX = 32
};

static struct slice requote(const char *text, size_t size, struct arena *arena) {
    uint8_t *bytes = arena_allocate(arena, size);
    for (size_t i = 0; i < size; i++) {
        bytes[i] = text[i] == '\'' ? '"' : (uint8_t)text[i];
    }
    return (struct slice){bytes, size};
}

struct rules *story_rules(const char *settings, struct error *error) {
    struct arena arena = {0};
    struct slice text = requote(settings, strlen(settings), &arena);
    json_t *document = json_loadb((const char *)text.data, text.size, 0, NULL);
    must(document != NULL);
    struct rules *rules = rules_create(document, error);
    json_decref(document);
    arena_free(&arena);
    return rules;
}

struct record story_record(const struct step *step, struct arena *arena) {
    struct record_header *headers =
        arena_allocate(arena, COUNT_OF(step->headers) * sizeof *headers);
    struct record record = {.topic = "orders",
                            .headers = headers,
                            .timestamp_ms = step->after_ms == STORY_UNTIMED
                                                ? RECORD_NO_TIMESTAMP
                                                : STORY_START_MS + step->after_ms};
    if (step->value != NULL) {
        record.value =
            requote(step->value, step->size > 0 ? step->size : strlen(step->value), arena);
    }
    for (size_t i = 0; i < COUNT_OF(step->headers) && step->headers[i][0] != NULL; i++) {
        headers[record.header_count++] =
            (struct record_header){slice_of(step->headers[i][0]), slice_of(step->headers[i][1])};
    }
    return record;
}

/* The memory is a list of encoded entries, of which the last counts. */
static enum decider_found look_up(void *context, struct slice key, uint64_t hash,
                                  struct entry *entry) {
    assert_true(hash == entry_hash(key));
    enum decider_found found = DECIDER_ABSENT;
    struct entry next;
    for (struct slice rest = buffer_slice(context); rest.size > 0;) {
        must(entry_decode(&rest, &next));
        if (slice_equal(next.key, key)) {
            assert_true(next.replaces == (found == DECIDER_FOUND));
            assert_true(found == DECIDER_ABSENT || next.expiry_ms >= entry->expiry_ms);
            *entry = next;
            found = DECIDER_FOUND;
        }
    }
    return found;
}

static void check_decision(const struct step *step, const struct decision *decision) {
    size_t name_size = strcspn(step->verdict, " ");
    const char *piece = step->verdict + name_size + (step->verdict[name_size] != 0);
    if (strncmp(verdict_name(decision->verdict), step->verdict, name_size) != 0 ||
        memmem(decision->reason.data, decision->reason.size, piece, strlen(piece)) == NULL) {
        fail_msg("%.200s: expected %s, got %s %.*s",
                 step->value == NULL ? "tombstone" : step->value, step->verdict,
                 verdict_name(decision->verdict), (int)decision->reason.size,
                 (const char *)decision->reason.data);
    }
}

enum pass {
    ONE_BATCH,
    BATCH_EACH,
    REMEMBERED,
    PASS_COUNT
};

static void play(const struct rules *rules, const struct step *steps, size_t count, enum pass pass,
                 struct decision *decisions, struct buffer *memory) {
    struct arena arena = {0};
    struct record records[STEPS_MAX];
    for (size_t i = 0; i < count; i++) {
        records[i] = story_record(&steps[i], &arena);
        records[i].place.offset = (int64_t)i;
    }
    struct decider *decider =
        decider_create(rules, 0, (struct decider_memory){.context = memory, .lookup = look_up});
    int64_t horizon_ms = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        do {
            end++;
        } while (pass == ONE_BATCH && end < count && steps[end].horizon_after_ms == 0);
        if (steps[first].horizon_after_ms != 0) {
            horizon_ms = STORY_START_MS + steps[first].horizon_after_ms;
        }
        decider_begin(decider, horizon_ms, STORY_NOW_MS);
        struct decision *decision = &decisions[first];
        assert_true(
            pass == REMEMBERED
                ? decider_remember(decider, &records[first], decision->verdict,
                                   decision->has_original ? &decision->original.original : NULL)
                : decider_decide(decider, &records[first], end - first, decision));
        for (size_t i = first; pass != REMEMBERED && i < end; i++) {
            check_decision(&steps[i], &decisions[i]);
        }
        buffer_append(memory, decider_entries(decider).data, decider_entries(decider).size);
    }
    decider_destroy(decider);
    arena_free(&arena);
}

void story_check(const char *settings, const struct step *steps, size_t count) {
    struct error error;
    struct rules *rules = story_rules(settings, &error);
    if (rules == NULL) {
        fail_msg("%s", error.text);
    }
    must(count <= STEPS_MAX);
    struct decision decisions[STEPS_MAX];
    struct buffer memories[PASS_COUNT] = {0};
    for (enum pass pass = 0; pass < PASS_COUNT; pass++) {
        play(rules, steps, count, pass, decisions, &memories[pass]);
        assert_true(slice_equal(buffer_slice(&memories[pass]), buffer_slice(&memories[0])));
    }
    for (enum pass pass = 0; pass < PASS_COUNT; pass++) {
        buffer_free(&memories[pass]);
    }
    rules_destroy(rules);
}
