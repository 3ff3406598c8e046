/* Each input record against what was written for it. */
#include "consumer/audit/evidence.h"

struct group {
    struct place source;
    bool has_input;
    struct digest input;
    size_t output_count;
    struct place first_written;
    bool accounted;
};

int place_compare(struct place left, struct place right) {
    if (left.topic != right.topic) {
        return left.topic < right.topic ? -1 : 1;
    }
    if (left.partition != right.partition) {
        return left.partition < right.partition ? -1 : 1;
    }
    return (left.offset > right.offset) - (left.offset < right.offset);
}

/* An input sorts before its outputs: inputs have the lowest topic numbers. */
int place_fact_compare(const void *left, const void *right) {
    const struct place_fact *first = left;
    const struct place_fact *second = right;
    int order = place_compare(first->source, second->source);
    return order != 0 ? order : place_compare(first->written, second->written);
}

/* The first part that differs, or NULL. */
static const char *altered_part(const struct digest *input, const struct place_fact *output) {
    if (output->role == PLACE_INVALID) {
        return NULL;
    }
    if (input->value != output->digest.value) {
        return "value";
    }
    if (input->key != output->digest.key) {
        return "key";
    }
    if (input->headers != output->digest.headers) {
        return "headers";
    }
    /* A producer stamps a record that has no timestamp. */
    bool compared = output->role == PLACE_ENGINE && input->timestamp_ms > 0;
    return compared && input->timestamp_ms != output->digest.timestamp_ms ? "timestamp" : NULL;
}

static void judge_output(struct evidence *evidence, struct group *group,
                         const struct place_fact *output) {
    struct report *report = &evidence->report;
    const struct coverage_input *input = coverage_input(&evidence->coverage, group->source);
    const char *part = group->has_input ? altered_part(&group->input, output) : NULL;
    if (!coverage_is_plain(input, group->source.offset)) {
        group->accounted |= part == NULL;
        return;
    }
    group->accounted = true;
    if (group->output_count++ == 0) {
        group->first_written = output->written;
    } else {
        report_finding(report, FINDING_WRITTEN_TWICE, group->source, "is at %s and at %s",
                       report_place(report, group->first_written).text,
                       report_place(report, output->written).text);
    }
    if (part != NULL) {
        report_finding(report, FINDING_ALTERED, output->written, "differs from %s in its %s",
                       report_place(report, group->source).text, part);
    } else if (!group->has_input && group->source.offset >= input->held.first) {
        report_finding(report, FINDING_NO_INPUT, output->written,
                       "names %s, which is no committed record",
                       report_place(report, group->source).text);
    }
}

static void close_group(struct evidence *evidence, const struct group *group) {
    if (!group->has_input || group->accounted) {
        return;
    }
    const struct coverage *coverage = &evidence->coverage;
    struct coverage_input *input = coverage_input(coverage, group->source);
    int64_t offset = group->source.offset;
    if (!span_holds(input->decided, offset)) {
        return;
    }
    if (coverage_may_be_deleted(coverage, input, offset, group->input.timestamp_ms,
                                coverage->verdict_end)) {
        span_include(&input->excused, offset);
    } else {
        report_finding(&evidence->report, FINDING_LOST, group->source,
                       "is in neither the engine topic nor the verdict topic");
    }
}

bool judge_places(struct evidence *evidence, struct error *error) {
    struct group group = {.source.offset = -1};
    for (const struct place_fact *fact; (fact = sorter_next(evidence->places)) != NULL;) {
        if (place_compare(fact->source, group.source) != 0) {
            close_group(evidence, &group);
            group = (struct group){.source = fact->source};
        }
        if (fact->role == PLACE_INPUT) {
            group.has_input = true;
            group.input = fact->digest;
        } else {
            judge_output(evidence, &group, fact);
        }
    }
    if (!sorter_check(evidence->places, error)) {
        return false;
    }
    close_group(evidence, &group);
    return true;
}
