/* Records with the verdicts that they must get. In all texts here, ' stands for ". */
#ifndef TESTS_UNIT_DECIDE_STORY_H
#define TESTS_UNIT_DECIDE_STORY_H

#include "consumer/decide/decider.h"
#include "state/base/must.h"

#include <setjmp.h>

#include <cmocka.h>

/* Monday 2026-01-05T10:00:00Z, and the wall clock 40 minutes later. */
#define STORY_START_MS INT64_C(1767607200000)
#define STORY_NOW_MS (STORY_START_MS + 40 * 60 * 1000)
#define STORY_UNTIMED INT64_MIN

struct step {
    const char *verdict; /* a name, and maybe a space and a piece of the reason */
    const char *value;   /* NULL for a tombstone */
    int64_t after_ms;    /* from the start */
    size_t size;         /* of a value with zeros in it */
    const char *headers[2][2];
    int64_t horizon_after_ms; /* raises the horizon first, in a new batch */
};

/* NULL if the settings are refused. */
struct rules *story_rules(const char *settings, struct error *error);

/* Checks the verdicts in one batch and in a batch each, and that remembering those verdicts gives
 * the entries that deciding did. */
void story_check(const char *settings, const struct step *steps, size_t count);

#define STORY(settings, ...)                                                                       \
    story_check(settings, (const struct step[]){__VA_ARGS__},                                      \
                sizeof((const struct step[]){__VA_ARGS__}) / sizeof(struct step))
#define STEP(name, ...)                                                                            \
    { .verdict = (name), .value = __VA_ARGS__ }

/* The record's bytes live in `arena`. */
struct record story_record(const struct step *step, struct arena *arena);

#endif
