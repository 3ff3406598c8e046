#include "consumer/kafka/onlooker.h"

#include "consumer/kafka/kafka_log.h"
#include "consumer/kafka/surveyor.h"
#include "consumer/shard/scan.h"
#include "state/base/must.h"

#include <stdlib.h>

static bool read_tips(struct onlooker *onlooker, struct log *log, struct error *error) {
    const char *journal = onlooker->topology.journal;
    /* The first shard says how many there are; the journal may have partitions to spare. */
    for (uint32_t shard = 0; shard == 0 || shard < onlooker->tips[0].batch.shard_count; shard++) {
        onlooker->tips = must_resize(onlooker->tips, shard + 1, sizeof *onlooker->tips);
        onlooker->tips[onlooker->shard_count++] = (struct journal_tip){0};
        if (!journal_tip_read(log, journal, shard,
                              survey_range(&onlooker->survey, journal, (int32_t)shard),
                              &onlooker->tips[shard], error)) {
            return false;
        }
    }
    return onlooker->tips[0].batch.kind != 0 ||
           error_set(error, EXIT_FAILED,
                     "%s holds no deployment: check --app-id or --output, or start `run`", journal);
}

static void add_input(struct topology *topology, const char *name) {
    for (size_t i = 0; i < topology->input_count; i++) {
        if (strcmp(topology->inputs[i], name) == 0) {
            return;
        }
    }
    const char **inputs =
        must_resize((void *)topology->inputs, topology->input_count + 1, sizeof *inputs);
    inputs[topology->input_count++] = name;
    topology->inputs = inputs;
}

static void add_inputs(struct onlooker *onlooker, const struct topology *given) {
    for (size_t i = 0; i < given->input_count; i++) {
        add_input(&onlooker->topology, given->inputs[i]);
    }
    const struct journal_header *header = &onlooker->tips[0].batch;
    for (size_t i = 0; given->input_count == 0 && i < header->position_count; i++) {
        add_input(&onlooker->topology, header->topics[header->positions[i].topic].name);
    }
}

bool onlooker_look(struct onlooker *onlooker, const struct kafka_settings *settings,
                   const struct topology *topology, struct error *error) {
    /* The outputs are of no interest here, and may be unknown or forbidden. */
    const struct topology journal_only = {.app_id = topology->app_id, .journal = topology->journal};
    *onlooker = (struct onlooker){.topology = journal_only};
    struct cluster *cluster = cluster_open(settings, &journal_only, error);
    if (cluster == NULL) {
        return false;
    }
    struct log *log = kafka_log_open(cluster, NULL, error);
    bool seen = log != NULL && scan_survey(log, &onlooker->survey, error) &&
                read_tips(onlooker, log, error);
    if (seen) {
        add_inputs(onlooker, topology);
        seen = surveyor_survey_once(cluster_client(cluster), onlooker->topology.inputs,
                                    onlooker->topology.input_count, &onlooker->survey, error);
    }
    if (log != NULL) {
        kafka_log_close(log);
    }
    cluster_close(cluster);
    return seen;
}

void onlooker_free(struct onlooker *onlooker) {
    for (uint32_t shard = 0; shard < onlooker->shard_count; shard++) {
        journal_tip_free(&onlooker->tips[shard]);
    }
    free(onlooker->tips);
    free((void *)onlooker->topology.inputs);
    survey_free(&onlooker->survey);
}

int64_t onlooker_input_lag(const struct onlooker *onlooker, uint32_t shard) {
    int64_t lag = 0;
    for (size_t i = 0; i < onlooker->topology.input_count; i++) {
        const struct survey_topic *topic =
            survey_topic(&onlooker->survey, onlooker->topology.inputs[i]);
        if (topic->partition_count == 0) {
            return -1;
        }
        for (int32_t partition = (int32_t)shard; partition < topic->partition_count;
             partition += (int32_t)onlooker->shard_count) {
            const struct journal_position *position =
                journal_find_position(&onlooker->tips[shard].batch, topic->name, partition);
            struct survey_range range = topic->ranges[partition];
            int64_t decided = position != NULL ? position->offset : range.low;
            lag += range.high > decided ? range.high - decided : 0;
        }
    }
    return lag;
}
