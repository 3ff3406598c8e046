/* Whether `run` would start with these settings, or stop for an operator. */
#include "consumer/cli/check.h"
#include "consumer/kafka/journal_tip.h"
#include "consumer/shard/definition.h"
#include "consumer/shard/starting.h"

#include <inttypes.h>
#include <stdlib.h>

static void check_first_start(struct check *check) {
    const struct shard_settings *settings = &check->settings->shard;
    size_t count = 0;
    struct log_offset *offsets = starting_partitions(&settings->topology, &check->survey, &count);
    bool answered = check->log->calls->group_offsets(check->log, offsets, count) == LOG_OK;
    bool used = survey_topic_written(&check->survey, settings->topology.output);
    bool backlog = false;
    for (size_t i = 0; answered && i < count; i++) {
        struct survey_range range =
            survey_range(&check->survey, offsets[i].topic, offsets[i].partition);
        used = used || offsets[i].offset >= 0;
        backlog = backlog || range.high > range.low;
    }
    free(offsets);
    if (!answered) {
        check_note(check, CHECK_PROBLEM, "start", "%s", check->log->error.text);
    } else if (used) {
        check_note(check, CHECK_PROBLEM, "start",
                   "there is no journal, but the engine topic was written to or the group has "
                   "offsets: run `rebuild` first");
    } else if (backlog && settings->start_at.kind == START_UNSET) {
        check_note(check, CHECK_WARNING, "start",
                   "the inputs already hold records, so the first `run` needs --start-at");
    } else {
        check_note(check, CHECK_OK, "start", "`run` will make a new deployment");
    }
}

void check_start(struct check *check) {
    const struct shard_settings *settings = &check->settings->shard;
    const char *journal = settings->topology.journal;
    struct journal_tip tip = {0};
    struct error error;
    if (!journal_tip_read(check->log, journal, 0, survey_range(&check->survey, journal, 0), &tip,
                          &error) ||
        (tip.batch.kind != 0 && !definition_check(&tip.batch, settings, &error))) {
        check_note(check, CHECK_PROBLEM, "start", "%s", error.text);
    } else if (tip.batch.kind == 0) {
        check_first_start(check);
    } else {
        check_note(check, CHECK_OK, "start",
                   "the settings fit generation %" PRIu64 " of the journal", tip.batch.generation);
    }
    journal_tip_free(&tip);
}
