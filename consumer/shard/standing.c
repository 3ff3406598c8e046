#include "consumer/shard/standing.h"

#include "consumer/shard/definition.h"
#include "consumer/shard/marking.h"
#include "consumer/shard/scan.h"
#include "consumer/shard/starting.h"
#include "state/base/must.h"

#include <stdlib.h>
#include <sys/param.h>

const char *standing_topic_name(const struct standing *standing, uint32_t topic) {
    return standing->names.topics[topic].name;
}

struct survey_range standing_range(const struct standing *standing, uint32_t topic,
                                   int32_t partition) {
    return survey_range(&standing->survey, standing_topic_name(standing, topic), partition);
}

int64_t standing_replaced_ms(const struct standing *standing, uint32_t topic) {
    return stamp_reread(&standing->names, topic, -1).accepted_ms;
}

ptrdiff_t standing_index(const struct standing *standing, struct place place) {
    if (place.topic >= standing->input_count || place.partition < 0) {
        return -1;
    }
    size_t index = standing->input_starts[place.topic] + (size_t)place.partition;
    return index < standing->input_starts[place.topic + 1] ? (ptrdiff_t)index : -1;
}

bool standing_header_place(const struct standing *standing, const struct record *record,
                           const char *header, struct place *place) {
    struct slice text = record_find_header(record, slice_of(header));
    struct marking_place named;
    if (text.data == NULL || !marking_parse_place(text, &named) || named.offset == INT64_MAX) {
        return false;
    }
    const struct journal_topic *topic = journal_find_topic(&standing->names, named.topic);
    if (topic != NULL) {
        uint32_t number = (uint32_t)(topic - standing->names.topics);
        *place = (struct place){number, named.partition, named.offset};
    }
    return topic != NULL;
}

ptrdiff_t standing_source(const struct standing *standing, const struct record *record,
                          struct place *source) {
    return standing_header_place(standing, record, MARKING_SOURCE, source)
               ? standing_index(standing, *source)
               : -1;
}

static void list_partitions(struct standing *standing, const struct topology *topology,
                            const struct survey *survey) {
    journal_header_free(&standing->names);
    standing->input_count = (uint32_t)topology->input_count;
    standing->input_starts =
        must_resize(standing->input_starts, topology->input_count + 1, sizeof(size_t));
    standing->partition_count = 0;
    for (uint32_t input = 0; input < standing->input_count; input++) {
        const struct survey_topic *topic = survey_topic(survey, topology->inputs[input]);
        must(journal_topic_number(&standing->names, topology->inputs[input]) == input);
        standing->input_starts[input] = standing->partition_count;
        standing->partitions = must_resize(
            standing->partitions, standing->partition_count + (size_t)topic->partition_count,
            sizeof *standing->partitions);
        for (int32_t partition = 0; partition < topic->partition_count; partition++) {
            int64_t low = topic->ranges[partition].low;
            standing->partitions[standing->partition_count++] =
                (struct standing_partition){.position = {input, partition, low, low, -1, low, -1}};
        }
    }
    standing->input_starts[standing->input_count] = standing->partition_count;
    standing->engine_topic = journal_topic_number(&standing->names, topology->output);
    standing->verdict_topic = journal_topic_number(&standing->names, topology->verdicts);
}

/* Several shards can carry the same gap of a whole topic. */
static void add_gap_once(struct journal_header *names, struct journal_gap gap) {
    for (size_t i = 0; i < names->gap_count; i++) {
        struct journal_gap *listed = &names->gaps[i];
        if (listed->kind == gap.kind && listed->topic == gap.topic &&
            listed->partition == gap.partition && listed->from_offset == gap.from_offset &&
            listed->to_offset == gap.to_offset) {
            listed->accepted_ms = MAX(listed->accepted_ms, gap.accepted_ms);
            return;
        }
    }
    journal_add_gap(names, gap);
}

static void note_replaced(struct standing *standing, uint32_t topic, int64_t now_ms) {
    add_gap_once(&standing->names,
                 (struct journal_gap){JOURNAL_GAP_REPLACED, topic, -1, 0, 0, now_ms});
}

static void take_header(struct standing *standing, const struct journal_header *header,
                        const struct survey *survey, int64_t now_ms) {
    standing->shard_count = MAX(standing->shard_count, header->shard_count);
    for (size_t i = 0; i < header->topic_count; i++) {
        journal_topic_number(&standing->names, header->topics[i].name);
    }
    for (size_t i = 0; i < header->gap_count; i++) {
        struct journal_gap gap = header->gaps[i];
        gap.topic = journal_topic_number(&standing->names, header->topics[gap.topic].name);
        add_gap_once(&standing->names, gap);
    }
    /* A mirror's topics have other ids, and the same history. */
    bool here = strcmp(header->cluster_id, survey->cluster_id) == 0;
    for (uint32_t topic = standing->engine_topic; here && topic <= standing->verdict_topic;
         topic++) {
        if (definition_topic_replaced(header, survey, standing_topic_name(standing, topic))) {
            note_replaced(standing, topic, now_ms);
        }
    }
    for (size_t i = 0; i < standing->partition_count; i++) {
        struct standing_partition *partition = &standing->partitions[i];
        struct journal_position own = partition->position;
        const char *name = standing_topic_name(standing, own.topic);
        if ((uint32_t)own.partition % MAX(header->shard_count, 1) != header->shard) {
            continue;
        }
        const struct journal_position *stored = journal_find_position(header, name, own.partition);
        if (!here || (stored != NULL && definition_topic_replaced(header, survey, name))) {
            partition->source = STANDING_ELSEWHERE;
        } else if (stored == NULL) {
            partition->source = STANDING_UNREAD;
            if (journal_has_positions(header, name)) { /* an added partition owes all it had */
                partition->position.offset = partition->position.record_end = 0;
                partition->position.start_offset = 0;
            }
        } else {
            partition->source = STANDING_JOURNAL;
            partition->position = *stored;
            partition->position.topic = own.topic;
        }
    }
}

static bool id_differs(const struct standing *standing, const struct survey *survey, uint32_t topic,
                       struct journal_id id) {
    return journal_id_differs(id, survey_topic(survey, standing_topic_name(standing, topic))->id);
}

static void take_output(struct standing *standing, const struct survey *survey, uint32_t topic,
                        struct stamp_output output, int64_t now_ms) {
    int64_t replaced_ms =
        id_differs(standing, survey, topic, output.id) ? now_ms : output.replaced_ms;
    if (replaced_ms > 0) {
        note_replaced(standing, topic, replaced_ms);
    }
}

/* A stamp that is ahead of the journal shows that the journal has lost its end. */
static void take_stamp(struct standing *standing, struct standing_partition *partition,
                       const struct log_offset *offset, const struct survey *survey,
                       int64_t now_ms) {
    struct journal_position *position = &partition->position;
    struct stamp stamp;
    if (offset->offset < 0 || !stamp_parse(offset->stamp, &stamp) ||
        (partition->source == STANDING_JOURNAL && offset->offset <= position->offset)) {
        return;
    }
    if (strcmp(stamp.cluster_id, survey->cluster_id) != 0 ||
        id_differs(standing, survey, position->topic, stamp.topic_id)) {
        partition->source =
            partition->source == STANDING_UNKNOWN ? STANDING_ELSEWHERE : partition->source;
        return;
    }
    standing->shard_count = MAX(standing->shard_count, (uint32_t)stamp.shard_count);
    if (stamp.offset != offset->offset) {
        return;
    }
    partition->source = STANDING_STAMP;
    position->offset = position->record_end = offset->offset;
    position->leader_epoch = -1;
    position->start_offset = stamp.start_offset;
    if (stamp.reread.accepted_ms >
        stamp_reread(&standing->names, position->topic, position->partition).accepted_ms) {
        journal_add_gap(&standing->names,
                        (struct journal_gap){JOURNAL_GAP_REPLACED, position->topic,
                                             position->partition, stamp.reread.end_offset,
                                             stamp.start_offset, stamp.reread.accepted_ms});
    }
    take_output(standing, survey, standing->engine_topic, stamp.engine, now_ms);
    take_output(standing, survey, standing->verdict_topic, stamp.verdicts, now_ms);
}

static bool take_stamps(struct standing *standing, struct log *log, const struct topology *topology,
                        const struct survey *survey, struct error *error) {
    size_t count = 0;
    struct log_offset *offsets = starting_partitions(topology, survey, &count);
    bool read = scan_succeeded(log, log->calls->group_offsets(log, offsets, count), error);
    for (size_t i = 0; read && i < count; i++) {
        struct standing_partition *partition = &standing->partitions[i];
        take_stamp(standing, partition, &offsets[i], survey, log->calls->wall_ms(log));
        partition->reread = stamp_reread(&standing->names, partition->position.topic,
                                         partition->position.partition);
    }
    free(offsets);
    return read;
}

static bool check_topics(const struct topology *topology, const struct survey *survey,
                         struct error *error) {
    for (size_t i = 0; i <= topology->input_count; i++) {
        const char *name = i < topology->input_count ? topology->inputs[i] : topology->output;
        if (survey_topic(survey, name)->partition_count == 0) {
            return error_set(error, EXIT_USAGE, "the topic %s does not exist", name);
        }
    }
    return true;
}

bool standing_read(struct standing *standing, struct log *log, const struct topology *topology,
                   struct error *error) {
    struct survey *survey = &standing->survey;
    if (!scan_survey(log, survey, error) || !check_topics(topology, survey, error) ||
        !journal_summary_read(&standing->journal, log, topology->journal, survey, error)) {
        return false;
    }
    list_partitions(standing, topology, survey);
    for (int32_t i = 0; i < standing->journal.partition_count; i++) {
        const struct journal_header *header = journal_summary_shard(&standing->journal, i);
        if (header != NULL) {
            take_header(standing, header, survey, log->calls->wall_ms(log));
        }
    }
    return take_stamps(standing, log, topology, survey, error) && scan_survey(log, survey, error);
}

void standing_free(struct standing *standing) {
    journal_summary_free(&standing->journal);
    survey_free(&standing->survey);
    journal_header_free(&standing->names);
    free(standing->partitions);
    free(standing->input_starts);
    *standing = (struct standing){0};
}
