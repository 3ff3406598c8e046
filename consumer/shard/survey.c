#include "consumer/shard/survey.h"

#include "state/base/must.h"

#include <stdlib.h>

static const struct survey_range unknown_range = {-1, -1};

struct survey_topic *survey_add(struct survey *survey, const char *name, int32_t partition_count) {
    survey->topics = must_resize(survey->topics, survey->topic_count + 1, sizeof *survey->topics);
    struct survey_topic *topic = &survey->topics[survey->topic_count++];
    *topic = (struct survey_topic){
        .name = name,
        .partition_count = partition_count,
        .ranges = must_allocate((size_t)partition_count, sizeof *topic->ranges),
    };
    for (int32_t i = 0; i < partition_count; i++) {
        topic->ranges[i] = unknown_range;
    }
    return topic;
}

void survey_copy(struct survey *to, const struct survey *from) {
    struct survey fresh = {.started_us = from->started_us};
    memcpy(fresh.cluster_id, from->cluster_id, sizeof fresh.cluster_id);
    for (size_t i = 0; i < from->topic_count; i++) {
        const struct survey_topic *topic = &from->topics[i];
        struct survey_topic *copy = survey_add(&fresh, topic->name, topic->partition_count);
        copy->id = topic->id;
        memcpy(copy->ranges, topic->ranges, (size_t)topic->partition_count * sizeof *copy->ranges);
    }
    survey_free(to);
    *to = fresh;
}

void survey_free(struct survey *survey) {
    for (size_t i = 0; i < survey->topic_count; i++) {
        free(survey->topics[i].ranges);
    }
    free(survey->topics);
    *survey = (struct survey){0};
}

const struct survey_topic *survey_topic(const struct survey *survey, const char *name) {
    static const struct survey_topic none = {.name = ""};
    for (size_t i = 0; i < survey->topic_count; i++) {
        if (strcmp(survey->topics[i].name, name) == 0) {
            return &survey->topics[i];
        }
    }
    return &none;
}

struct survey_range survey_range(const struct survey *survey, const char *name, int32_t partition) {
    const struct survey_topic *topic = survey_topic(survey, name);
    return partition < topic->partition_count ? topic->ranges[partition] : unknown_range;
}

bool survey_complete(const struct survey *survey) {
    for (size_t i = 0; i < survey->topic_count; i++) {
        for (int32_t partition = 0; partition < survey->topics[i].partition_count; partition++) {
            if (survey->topics[i].ranges[partition].high < 0) {
                return false;
            }
        }
    }
    return true;
}

bool survey_topic_written(const struct survey *survey, const char *name) {
    const struct survey_topic *topic = survey_topic(survey, name);
    for (int32_t partition = 0; partition < topic->partition_count; partition++) {
        if (topic->ranges[partition].high > 0) {
            return true;
        }
    }
    return false;
}
