/* Log lines on stderr, from any thread. A message is always one line of valid UTF-8. */
#ifndef STATE_BASE_LOGGER_H
#define STATE_BASE_LOGGER_H

enum logger_level {
    LOGGER_DEBUG,
    LOGGER_INFO,
    LOGGER_WARNING,
    LOGGER_ERROR,
    LOGGER_SILENT
};
enum logger_format {
    LOGGER_TEXT,
    LOGGER_JSON
};

/* Call before any other thread starts. */
void logger_configure(enum logger_level level, enum logger_format format);

__attribute__((format(printf, 2, 3))) void logger_write(enum logger_level level, const char *format,
                                                        ...);

#define logger_debug(...) logger_write(LOGGER_DEBUG, __VA_ARGS__)
#define logger_info(...) logger_write(LOGGER_INFO, __VA_ARGS__)
#define logger_warning(...) logger_write(LOGGER_WARNING, __VA_ARGS__)
#define logger_error(...) logger_write(LOGGER_ERROR, __VA_ARGS__)

#endif
