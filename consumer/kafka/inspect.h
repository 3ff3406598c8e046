/* Questions to the brokers about topics and rights. None of them changes anything. */
#ifndef CONSUMER_KAFKA_INSPECT_H
#define CONSUMER_KAFKA_INSPECT_H

#include "consumer/kafka/client.h"

#include <stdint.h>

/* A bit for each rd_kafka_AclOperation_t that is allowed. */
typedef uint32_t inspect_rights;
/* The broker, or a librdkafka before 2.3, cannot tell. */
#define INSPECT_RIGHTS_UNKNOWN UINT32_MAX

/* Sizes and times are -1 where there is no limit. */
struct topic_facts {
    rd_kafka_resp_err_t problem; /* unless none, nothing else is set */
    int32_t partition_count;
    int replicas_min;
    int in_sync_min;
    inspect_rights rights;

    rd_kafka_resp_err_t config_problem; /* unless none, what follows is not set */
    int64_t retention_ms;
    int64_t retention_bytes;
    int64_t message_bytes_max;
    int64_t in_sync_needed;
    int64_t timestamp_age_max_ms;
    bool compacted;
    bool append_time;
    bool unclean_election;
};

struct topic_facts inspect_topic(rd_kafka_t *client, const char *topic);
inspect_rights inspect_group_rights(rd_kafka_t *client, const char *group);
/* What the brokers would say to creating it. */
rd_kafka_resp_err_t inspect_creation(rd_kafka_t *client, const char *topic);

#endif
