/* Hashes of the settings that remembered keys rest on. The journal stores them, so that a change
 * which would make the stage forget is refused. */
#include "consumer/decide/rule.h"

#include "consumer/order/hash.h"
#include "state/base/text.h"

static uint64_t add_selector(uint64_t hash, const struct selector *selector) {
    return hash_pair(hash, selector == NULL ? 0 : hash_bytes(slice_of(selector->spelling)));
}

static uint64_t hash_key_making(const struct rule *rule) {
    uint64_t hash = hash_pair(rule->format, rule->fold_case);
    hash = add_selector(add_selector(hash, rule->unwrap), rule->each);
    hash = hash_pair(hash, rule->key.count);
    for (size_t i = 0; i < rule->key.count; i++) {
        hash = add_selector(hash, &rule->key.items[i]);
    }
    const struct trading_day *day = rule->trading_day;
    if (day != NULL) {
        hash = hash_pair(hash, (uint64_t)day->calendar.starts_seconds);
        hash = add_selector(hash_pair(hash, hash_bytes(slice_of(day->zone))), day->time);
    }
    return hash;
}

static uint64_t hash_conditions(const struct rule *rule) {
    uint64_t hash = 0;
    for (size_t i = 0; i < rule->condition_count; i++) {
        const struct condition *condition = &rule->conditions[i];
        uint64_t values = 0;
        for (size_t j = 0; j < condition->value_count; j++) {
            values += condition->values[j].size == 0 ? 1 : hash_bytes(condition->values[j]);
        }
        hash = hash_pair(add_selector(hash, &condition->selector), values);
    }
    return hash;
}

/* `when` counts only where it chooses between ways of making a key. So the rules at the end of the
 * namespace's list that all make keys alike count as one, with no conditions. */
static uint64_t hash_namespace(const struct rules *rules, struct slice space) {
    uint64_t hash = 0;
    bool started = false;
    bool choosing = false;
    for (size_t i = rules->count; i-- > 0;) {
        const struct rule *rule = &rules->list[i];
        if (rule->passes || !slice_equal(rule->space, space)) {
            continue;
        }
        uint64_t making = hash_key_making(rule);
        choosing |= started && making != hash;
        hash = choosing ? hash_pair(hash_pair(hash, making), hash_conditions(rule)) : making;
        started = true;
    }
    return hash;
}

void rules_define_namespaces(struct rules *rules) {
    rules->namespaces = arena_allocate(&rules->arena, rules->count * sizeof *rules->namespaces);
    for (size_t i = rules->count; i-- > 0;) {
        const struct rule *rule = &rules->list[i];
        bool listed = false;
        for (size_t j = 0; j < rules->namespace_count; j++) {
            listed |= slice_equal(slice_of(rules->namespaces[j].name), rule->space);
        }
        if (!listed && !rule->passes) {
            struct journal_namespace *space = &rules->namespaces[rules->namespace_count++];
            *space =
                (struct journal_namespace){.definition_hash = hash_namespace(rules, rule->space)};
            text_copy(space->name, sizeof space->name, (const char *)rule->space.data);
        }
    }
}

uint64_t rules_routing_hash(const struct rules *rules) {
    if (rules->shard_count == 1) {
        return 0;
    }
    /* Naming the first part is the same as the default. */
    bool by_first_part = true;
    for (size_t i = 0; i < rules->count; i++) {
        by_first_part &= rules->list[i].route_part == 0;
    }
    return add_selector(rules->partitioner + 1, by_first_part ? NULL : rules->route);
}
