/* Under every kind of rule, a record that was accepted is a duplicate when it comes again. */
#include "consumer/decide/decider.h"
#include "tests/fuzz/fuzz.h"

static enum decider_found find_nothing(void *context, struct slice key, uint64_t hash,
                                       struct entry *entry) {
    (void)context, (void)key, (void)hash, (void)entry;
    return DECIDER_ABSENT;
}

static struct decider *create(void) {
    json_t *settings = json_pack(
        "{ss s[{s{ss} ss ss ss s{ss ss}} {s{ss} ss s[ss]} {s{ss} ss ss s{ss ss}}]}", "key", "/0|/a",
        "rules", "when", "topic", "batch", "each", "", "key", "./0|.", "fingerprint", "/1",
        "debounce", "fields", ".", "window", "1s", "when", "topic", "envelope", "unwrap", "/0",
        "ignore", "/1", "/2/0", "when", "topic", "fix", "format", "fix", "key", "tag:1",
        "trading_day", "starts", "17:00", "time", "tag:2");
    struct error error;
    struct rules *rules = rules_create(settings, &error);
    must(rules != NULL);
    json_decref(settings);
    return decider_create(rules, 0, (struct decider_memory){.lookup = find_nothing});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const topics[] = {"plain", "batch", "envelope", "fix"};
    static struct decider *decider;
    decider = decider == NULL ? create() : decider;
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        const struct record record = {.value = {data, size}, .topic = topics[i]};
        const struct record twice[] = {record, record};
        struct decision decisions[2];
        decider_begin(decider, 0, 0);
        must(decider_decide(decider, twice, 2, decisions));
        must(decisions[1].verdict ==
             (decisions[0].verdict == VERDICT_ACCEPTED ? VERDICT_DUPLICATE : VERDICT_INVALID));
        must(decisions[1].reason.size > 0);
    }
    return 0;
}
