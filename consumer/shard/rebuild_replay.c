/* Which records of history a rebuild remembers. */
#include "consumer/shard/marking.h"
#include "consumer/shard/rebuild_memory.h"
#include "consumer/shard/scan.h"
#include "state/base/must.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

struct replay {
    const struct rebuild_plan *plan;
    const struct standing *standing;
    struct rebuild_memory *memory;

    /* For --from input: a bit for each offset of `inputs`, set if it was turned away. */
    struct scan inputs;
    uint64_t *first_bits; /* of each range */
    uint8_t *turned_away;
    size_t turned_away_bytes;
};

/* Rules can depend on the topic that a record was read from. Where that is no input now, as after
 * a cut-over or on a mirror that renames topics, the record is remembered as one of each input. */
static bool remember_output(struct replay *replay, struct record record, enum verdict verdict,
                            struct error *error) {
    const struct standing *standing = replay->standing;
    struct place original;
    bool has_original = standing_header_place(standing, &record, MARKING_ORIGINAL, &original);
    bool has_source = standing_header_place(standing, &record, MARKING_SOURCE, &record.place);
    bool of_input = has_source && record.place.topic < standing->input_count;
    for (uint32_t topic = 0; topic < standing->names.topic_count; topic++) {
        if ((has_source && topic == record.place.topic) ||
            (!of_input && topic < standing->input_count)) {
            record.topic = standing_topic_name(standing, topic);
            if (!rebuild_memory_add(replay->memory, &record, verdict,
                                    has_original ? &original : NULL, error)) {
                return false;
            }
        }
    }
    return true;
}

static bool visit_engine(void *context, const struct record *record, struct error *error) {
    return remember_output(context, *record, VERDICT_ACCEPTED, error);
}

static bool visit_verdict(void *context, const struct record *record, struct error *error) {
    enum verdict verdict;
    return !verdict_parse(record_find_header(record, slice_of(MARKING_VERDICT)), &verdict) ||
           verdict_reaches_engine(verdict) || remember_output(context, *record, verdict, error);
}

static bool read_output(struct replay *replay, uint32_t topic, const char *activity,
                        scan_visitor *visit, struct error *error) {
    struct scan scan = {.log = replay->plan->log, .activity = activity, .needs_all = true};
    scan_add_topic(&scan, &replay->standing->survey, standing_topic_name(replay->standing, topic),
                   topic);
    bool read = scan_read(&scan, visit, replay, error);
    scan_free(&scan);
    return read;
}

static uint64_t bit_of(const struct replay *replay, size_t range, int64_t offset) {
    return replay->first_bits[range] + (uint64_t)(offset - replay->inputs.ranges[range].from);
}

static bool visit_turned_away(void *context, const struct record *record, struct error *error) {
    (void)error;
    struct replay *replay = context;
    struct place source;
    ptrdiff_t index = standing_source(replay->standing, record, &source);
    if (index < 0 || source.offset < replay->inputs.ranges[index].from ||
        source.offset >= replay->inputs.ranges[index].to) {
        return true;
    }
    /* A verdict from before the offsets were read again may mean another record. The plan has made
     * sure that all those have expired. */
    struct reread reread = replay->standing->partitions[index].reread;
    if (source.offset >= reread.end_offset || record->timestamp_ms > reread.accepted_ms) {
        uint64_t bit = bit_of(replay, (size_t)index, source.offset);
        replay->turned_away[bit / 8] |= (uint8_t)(1U << bit % 8);
    }
    return true;
}

static bool visit_input(void *context, const struct record *record, struct error *error) {
    struct replay *replay = context;
    uint64_t bit = bit_of(replay, record->cursor, record->place.offset);
    return (replay->turned_away[bit / 8] >> bit % 8 & 1) != 0 ||
           rebuild_memory_add(replay->memory, record, VERDICT_ACCEPTED, NULL, error);
}

/* The bits are in a file, so that they need not fit in memory. */
static bool map_bits(struct replay *replay, struct error *error) {
    char *path = must_format("%s/turned-away", replay->plan->options->directory);
    int file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int failure = file < 0 ? errno : posix_fallocate(file, 0, (off_t)replay->turned_away_bytes);
    if (failure == 0) {
        void *bits =
            mmap(NULL, replay->turned_away_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        failure = bits == MAP_FAILED ? errno : 0;
        replay->turned_away = bits == MAP_FAILED ? NULL : bits;
    }
    if (replay->turned_away == NULL) {
        error_write(error, EXIT_FAILED, "cannot use %s: %s", path, strerror(failure));
    }
    if (file >= 0) {
        close(file);
    }
    free(path);
    return replay->turned_away != NULL;
}

static bool replay_inputs(struct replay *replay, struct error *error) {
    const struct standing *standing = replay->standing;
    replay->inputs = (struct scan){
        .log = replay->plan->log, .activity = "replaying the inputs", .needs_all = true};
    replay->first_bits = must_allocate(standing->partition_count, sizeof *replay->first_bits);
    uint64_t bit_count = 0;
    for (size_t i = 0; i < standing->partition_count; i++) {
        const struct journal_position *position = &replay->plan->header.positions[i];
        struct survey_range held = standing_range(standing, position->topic, position->partition);
        int64_t from = MAX(held.low, position->start_offset);
        int64_t to = MAX(from, MIN(position->offset, held.high));
        scan_add(&replay->inputs,
                 (struct scan_range){standing_topic_name(standing, position->topic),
                                     position->topic, position->partition, from, to});
        replay->first_bits[i] = bit_count;
        bit_count += (uint64_t)(to - from);
    }
    replay->turned_away_bytes = bit_count / 8 + 1;
    bool replayed = map_bits(replay, error) &&
                    read_output(replay, standing->verdict_topic, "reading what was turned away",
                                visit_turned_away, error) &&
                    scan_read(&replay->inputs, visit_input, replay, error);
    if (replay->turned_away != NULL) {
        munmap(replay->turned_away, replay->turned_away_bytes);
    }
    free(replay->first_bits);
    scan_free(&replay->inputs);
    return replayed;
}

bool rebuild_replay(struct rebuild_generation *generation, struct error *error) {
    const struct rebuild_plan *plan = generation->plan;
    struct replay replay = {
        .plan = plan, .standing = plan->standing, .memory = rebuild_memory_open(generation, error)};
    if (replay.memory == NULL) {
        return false;
    }
    bool replayed = plan->options->from == REBUILD_FROM_INPUT
                        ? replay_inputs(&replay, error)
                        : read_output(&replay, plan->standing->engine_topic,
                                      "replaying the engine topic", visit_engine, error);
    if (replayed && rules_remember_verdicts(plan->options->settings->rules)) {
        replayed = read_output(&replay, plan->standing->verdict_topic, "replaying the verdicts",
                               visit_verdict, error);
    }
    replayed = replayed && rebuild_memory_finish(replay.memory, error);
    rebuild_memory_close(replay.memory);
    return replayed;
}
