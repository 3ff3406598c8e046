#include "state/base/logger.h"

#include "state/base/clock.h"
#include "state/base/text.h"

#include <stdio.h>

static enum logger_level lowest_level = LOGGER_INFO;
static enum logger_format line_format = LOGGER_TEXT;

void logger_configure(enum logger_level level, enum logger_format format) {
    lowest_level = level;
    line_format = format;
}

void logger_write(enum logger_level level, const char *format, ...) {
    static const char *const names[] = {"debug", "info", "warning", "error"};
    if (level < lowest_level) {
        return;
    }
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);

    struct clock_text time = clock_format(clock_wall_ms());
    struct buffer line = {0};
    if (line_format == LOGGER_JSON) {
        buffer_printf(&line, "{\"time\":\"%s\",\"level\":\"%s\",\"message\":\"", time.text,
                      names[level]);
        text_append_escaped(&line, buffer_slice(&message));
        buffer_printf(&line, "\"}\n");
    } else {
        buffer_printf(&line, "%s %s: ", time.text, names[level]);
        text_append_printable(&line, buffer_slice(&message));
        buffer_append_byte(&line, '\n');
    }
    (void)fwrite(line.data, 1, line.size, stderr);
    buffer_free(&message);
    buffer_free(&line);
}
