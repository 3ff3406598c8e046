#include "consumer/shard/definition.h"

#include "state/base/must.h"
#include "state/base/text.h"

#include <sys/random.h>

static uint32_t write_topic(struct journal_header *header, const struct survey *survey,
                            const char *name) {
    uint32_t number = journal_topic_number(header, name);
    struct journal_id id = survey_topic(survey, name)->id;
    if (journal_id_known(id)) {
        header->topics[number].id = id;
    }
    return number;
}

void definition_write(struct journal_header *header, const struct shard_settings *settings,
                      const struct survey *survey) {
    const struct topology *topology = &settings->topology;
    header->shard_count = topology->shard_count;
    header->routing_hash = rules_routing_hash(settings->rules);
    const struct journal_namespace *namespaces =
        rules_namespaces(settings->rules, &header->namespace_count);
    header->namespaces =
        must_resize(header->namespaces, header->namespace_count, sizeof *namespaces);
    for (size_t i = 0; i < header->namespace_count; i++) {
        header->namespaces[i] = namespaces[i];
    }
    text_copy(header->cluster_id, sizeof header->cluster_id, survey->cluster_id);
    for (size_t i = 0; i < topology->input_count; i++) {
        write_topic(header, survey, topology->inputs[i]);
    }
    header->output_topic = write_topic(header, survey, topology->output);
    write_topic(header, survey, topology->verdicts);
}

bool definition_topic_replaced(const struct journal_header *header, const struct survey *survey,
                               const char *name) {
    const struct journal_topic *known = journal_find_topic(header, name);
    return known == NULL || journal_id_differs(known->id, survey_topic(survey, name)->id);
}

static bool check_namespace(const struct journal_namespace *stored, const struct rules *rules,
                            struct error *error) {
    size_t count = 0;
    const struct journal_namespace *namespaces = rules_namespaces(rules, &count);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(namespaces[i].name, stored->name) == 0) {
            return namespaces[i].definition_hash == stored->definition_hash ||
                   error_set(error, EXIT_OPERATOR,
                             "the key settings of namespace \"%s\" differ from those that the "
                             "journal's keys were made with",
                             stored->name);
        }
    }
    return error_set(error, EXIT_OPERATOR,
                     "the journal remembers keys in namespace \"%s\", which no rule has now",
                     stored->name);
}

bool definition_check_keys(const struct journal_header *header, const struct rules *rules,
                           struct error *error) {
    for (size_t i = 0; i < header->namespace_count; i++) {
        if (!check_namespace(&header->namespaces[i], rules, error)) {
            return false;
        }
    }
    return true;
}

static bool check_all(const struct journal_header *header, const struct shard_settings *settings,
                      struct error *error) {
    if (header->shard_count != settings->topology.shard_count) {
        return error_set(error, EXIT_OPERATOR, "the journal was written with --shards %u, not %u",
                         header->shard_count, settings->topology.shard_count);
    }
    if (header->routing_hash != rules_routing_hash(settings->rules)) {
        return error_set(error, EXIT_OPERATOR,
                         "the journal was written with another --route or --partitioner");
    }
    const char *output = header->topics[header->output_topic].name;
    if (strcmp(output, settings->topology.output) != 0) {
        return error_set(error, EXIT_OPERATOR, "app id %s writes to the engine topic %s, not %s",
                         settings->topology.app_id, output, settings->topology.output);
    }
    return definition_check_keys(header, settings->rules, error);
}

bool definition_check(const struct journal_header *header, const struct shard_settings *settings,
                      struct error *error) {
    struct error cause;
    return check_all(header, settings, &cause) ||
           error_set(error, EXIT_OPERATOR,
                     "%s. Put the setting back, or stop all instances and run: "
                     "order-dedup rebuild %s",
                     cause.text, settings->arguments);
}

bool definition_check_partitions(const struct topology *topology, const struct survey *survey,
                                 struct error *error) {
    for (size_t i = 0; i < topology->input_count; i++) {
        int32_t count = survey_topic(survey, topology->inputs[i])->partition_count;
        if ((uint32_t)count % topology->shard_count != 0) {
            return error_set(error, EXIT_USAGE,
                             "input %s has %d partitions, which --shards %u does not divide, so "
                             "one order could reach two shards. Add partitions up to a multiple "
                             "of %u, or rebuild with another shard count",
                             topology->inputs[i], count, topology->shard_count,
                             topology->shard_count);
        }
    }
    return true;
}

struct journal_id definition_new_id(void) {
    struct journal_id id;
    must(getrandom(id.bytes, sizeof id.bytes, 0) == sizeof id.bytes);
    return id;
}
