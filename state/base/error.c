#include "state/base/error.h"

#include "state/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void error_write(struct error *error, enum exit_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->code = code;
}

void error_prefix(struct error *error, const char *format, ...) {
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    buffer_printf(&text, ": %s", error->text);
    error_write(error, error->code, "%s", buffer_text(&text));
    buffer_free(&text);
}
