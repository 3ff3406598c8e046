#include "state/base/must.h"

#include "state/base/logger.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void must_fail(const char *condition, const char *file, int line) {
    logger_error("internal error: `%s` does not hold at %s:%d", condition, file, line);
    abort();
}

static void *allocated(void *memory) {
    if (memory == NULL) {
        (void)fputs("order-dedup: out of memory\n", stderr);
        _Exit(1);
    }
    return memory;
}

void *must_allocate(size_t count, size_t item_bytes) {
    return allocated(calloc(count > 0 ? count : 1, item_bytes));
}

void *must_resize(void *memory, size_t count, size_t item_bytes) {
    return allocated(reallocarray(memory, count > 0 ? count : 1, item_bytes));
}

char *must_format(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return allocated(size < 0 ? NULL : text);
}
