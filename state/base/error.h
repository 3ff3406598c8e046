/* A failure on its way up to the operator: one line, and the exit code that it calls for. */
#ifndef STATE_BASE_ERROR_H
#define STATE_BASE_ERROR_H

#include <stdbool.h>

enum exit_code {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,   /* a restart may help; for `audit` and `check`, a finding */
    EXIT_USAGE = 2,    /* wrong usage or settings */
    EXIT_OPERATOR = 3, /* going on could repeat or lose an order */
};

struct error {
    enum exit_code code;
    char text[2048];
};

__attribute__((format(printf, 3, 4))) void error_write(struct error *error, enum exit_code code,
                                                       const char *format, ...);
__attribute__((format(printf, 2, 3))) void error_prefix(struct error *error, const char *format,
                                                        ...);

/* As expressions that are false, for `return error_set(...)`. */
static inline bool error_false(void) {
    return false;
}
#define error_set(...) (error_write(__VA_ARGS__), error_false())
/* Puts "context: " before the text. */
#define error_wrap(...) (error_prefix(__VA_ARGS__), error_false())

#endif
