/* The reading half of the log: a consumer with manual assignment. Its calls are those of log.h. */
#ifndef CONSUMER_KAFKA_READER_H
#define CONSUMER_KAFKA_READER_H

#include "consumer/kafka/client.h"
#include "consumer/shard/log.h"

struct reader;

/* Later failures are written to `error` too. */
struct reader *reader_open(const struct kafka_settings *settings, const char *group,
                           struct error *error);
void reader_close(struct reader *reader);

enum log_status reader_assign(struct reader *reader, struct log_cursor *cursors, size_t count);
enum log_status reader_read(struct reader *reader, struct arena *arena, struct record *records,
                            size_t count_max, int wait_ms, size_t *count);
int64_t reader_fetched_high(struct reader *reader, size_t cursor);
enum log_status reader_group_offsets(struct reader *reader, struct log_offset *offsets,
                                     size_t count);
enum log_status reader_offsets_at(struct reader *reader, int64_t time_ms,
                                  struct log_offset *offsets, size_t count);

#endif
