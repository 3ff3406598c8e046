/* The log interface on librdkafka: one consumer with manual assignment, and one transactional
 * producer at a time. The consumer joins no group, and there is no producer until a fence, so a log
 * that only reads changes nothing. It can read any topic. */
#ifndef CONSUMER_KAFKA_KAFKA_LOG_H
#define CONSUMER_KAFKA_KAFKA_LOG_H

#include "consumer/kafka/cluster.h"

struct election;

/* Borrows both. Without an election, the log's role() and confirm() must not be called. */
struct log *kafka_log_open(struct cluster *cluster, struct election *election, struct error *error);
void kafka_log_close(struct log *log);

/* From any thread: a number that changes with every call on the producer, and is 0 between calls.
 * One that stays the same for long means that librdkafka is blocked past its timeouts. */
uint64_t kafka_log_pending_call(struct log *log);

#endif
