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

static void append_json_line(struct buffer *line, const char *time, const char *level,
                             const char *message) {
    buffer_printf(line, "{\"time\":\"%s\",\"level\":\"%s\",\"message\":\"", time, level);
    for (; *message != 0; message++) {
        if (*message == '"' || *message == '\\') {
            buffer_append_byte(line, '\\');
        }
        buffer_append_byte(line, (uint8_t)*message);
    }
    buffer_printf(line, "\"}\n");
}

void logger_write(enum logger_level level, const char *format, ...) {
    static const char *const names[] = {"debug", "info", "warning", "error"};
    if (level < lowest_level) {
        return;
    }
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    struct buffer message = {0};
    text_append_printable(&message, buffer_slice(&line));

    struct clock_text time = clock_format(clock_wall_ms());
    line.size = 0;
    if (line_format == LOGGER_JSON) {
        append_json_line(&line, time.text, names[level], buffer_text(&message));
    } else {
        buffer_printf(&line, "%s %s: %s\n", time.text, names[level], buffer_text(&message));
    }
    (void)fwrite(line.data, 1, line.size, stderr);
    buffer_free(&message);
    buffer_free(&line);
}
