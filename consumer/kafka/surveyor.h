/* Asks the brokers about a deployment's topics. */
#ifndef CONSUMER_KAFKA_SURVEYOR_H
#define CONSUMER_KAFKA_SURVEYOR_H

#include "consumer/kafka/client.h"
#include "consumer/shard/log.h"
#include "consumer/shard/topology.h"

/* Constant once made, so any thread may survey. */
struct surveyor {
    rd_kafka_t *client; /* `read_uncommitted`, to be told high watermarks */
    const struct topology *topology;
    size_t topic_count;
    const char **names;
    rd_kafka_topic_t **topics; /* held, so that one metadata request covers them all */
};

/* Topics that are NULL in `topology` are left out. */
void surveyor_init(struct surveyor *surveyor, rd_kafka_t *client, const struct topology *topology);
void surveyor_free(struct surveyor *surveyor);

/* A failure leaves `survey` as it was. */
enum log_status surveyor_survey(const struct surveyor *surveyor, struct survey *survey,
                                struct error *error);
/* One survey of topics that no surveyor is kept for. It borrows the names. */
bool surveyor_survey_once(rd_kafka_t *client, const char *const *topics, size_t count,
                          struct survey *survey, struct error *error);

#endif
