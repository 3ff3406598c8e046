/* The writing half of the log: one transactional producer, good until its first failure. Its calls
 * are those of log.h. */
#ifndef CONSUMER_KAFKA_PRODUCER_H
#define CONSUMER_KAFKA_PRODUCER_H

#include "consumer/kafka/cluster.h"

struct producer;

/* Later failures are written to `error` too. */
struct producer *producer_open(struct cluster *cluster, uint32_t shard, struct error *error);
void producer_close(struct producer *producer, bool abort);

enum log_status producer_fence(struct producer *producer);
enum log_status producer_begin(struct producer *producer, const struct log_offset *offsets,
                               size_t count);
void producer_send(struct producer *producer, const struct log_message *message);
void producer_send_offsets(struct producer *producer, const struct log_offset *offsets,
                           size_t count);
enum log_status producer_commit(struct producer *producer, struct log_receipt *receipt);

#endif
