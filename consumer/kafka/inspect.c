#include "consumer/kafka/inspect.h"

#include "consumer/kafka/admin.h"
#include "state/base/must.h"

#include <stdlib.h>
#include <string.h>

#define REPORTS_RIGHTS (RD_KAFKA_VERSION >= 0x02030000)

#if REPORTS_RIGHTS
static inspect_rights rights_of(const rd_kafka_AclOperation_t *operations, size_t count) {
    inspect_rights rights = operations != NULL ? 0 : INSPECT_RIGHTS_UNKNOWN;
    for (size_t i = 0; operations != NULL && i < count; i++) {
        rights |= 1U << operations[i];
    }
    return rights;
}

static inspect_rights topic_rights(rd_kafka_t *client, const char *topic) {
    inspect_rights rights = INSPECT_RIGHTS_UNKNOWN;
    struct admin_call call = admin_start(client, ADMIN_TIMEOUT_MS);
    rd_kafka_AdminOptions_set_include_authorized_operations(call.options, 1);
    rd_kafka_TopicCollection_t *topics = rd_kafka_TopicCollection_of_topic_names(&topic, 1);
    rd_kafka_DescribeTopics(client, topics, call.options, call.queue);
    struct error error;
    rd_kafka_event_t *reply = admin_finish(call, &error);
    if (reply != NULL) {
        size_t count;
        const rd_kafka_TopicDescription_t *description = rd_kafka_DescribeTopics_result_topics(
            rd_kafka_event_DescribeTopics_result(reply), &count)[0];
        const rd_kafka_AclOperation_t *operations =
            rd_kafka_TopicDescription_authorized_operations(description, &count);
        rights = rights_of(operations, count);
        rd_kafka_event_destroy(reply);
    }
    rd_kafka_TopicCollection_destroy(topics);
    return rights;
}

inspect_rights inspect_group_rights(rd_kafka_t *client, const char *group) {
    struct admin_call call = admin_start(client, ADMIN_TIMEOUT_MS);
    rd_kafka_AdminOptions_set_include_authorized_operations(call.options, 1);
    rd_kafka_DescribeConsumerGroups(client, &group, 1, call.options, call.queue);
    inspect_rights rights = INSPECT_RIGHTS_UNKNOWN;
    rd_kafka_resp_err_t problem = RD_KAFKA_RESP_ERR__FAIL;
    struct error error;
    rd_kafka_event_t *reply = admin_finish(call, &error);
    if (reply != NULL) {
        size_t count;
        const rd_kafka_ConsumerGroupDescription_t *description =
            rd_kafka_DescribeConsumerGroups_result_groups(
                rd_kafka_event_DescribeConsumerGroups_result(reply), &count)[0];
        problem = rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(description));
        const rd_kafka_AclOperation_t *operations =
            rd_kafka_ConsumerGroupDescription_authorized_operations(description, &count);
        rights = rights_of(operations, count);
        rd_kafka_event_destroy(reply);
    }
    return problem == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ? 0 : rights;
}
#else
static inspect_rights topic_rights(rd_kafka_t *client, const char *topic) {
    return inspect_group_rights(client, topic);
}

inspect_rights inspect_group_rights(rd_kafka_t *client, const char *group) {
    (void)client;
    (void)group;
    return INSPECT_RIGHTS_UNKNOWN;
}
#endif

static void take_partitions(const rd_kafka_metadata_topic_t *topic, struct topic_facts *facts) {
    facts->problem = topic->err;
    facts->partition_count = topic->partition_cnt;
    for (int i = 0; i < topic->partition_cnt; i++) {
        const rd_kafka_metadata_partition_t *partition = &topic->partitions[i];
        if (i == 0 || partition->replica_cnt < facts->replicas_min) {
            facts->replicas_min = partition->replica_cnt;
        }
        if (i == 0 || partition->isr_cnt < facts->in_sync_min) {
            facts->in_sync_min = partition->isr_cnt;
        }
    }
}

static void read_partitions(rd_kafka_t *client, const char *topic, struct topic_facts *facts) {
    rd_kafka_topic_t *handle = rd_kafka_topic_new(client, topic, NULL);
    must(handle != NULL);
    const rd_kafka_metadata_t *metadata;
    facts->problem = rd_kafka_metadata(client, 0, handle, &metadata, ADMIN_TIMEOUT_MS);
    if (facts->problem == RD_KAFKA_RESP_ERR_NO_ERROR) {
        take_partitions(&metadata->topics[0], facts);
        rd_kafka_metadata_destroy(metadata);
    }
    rd_kafka_topic_destroy(handle);
}

static const char *config_text(const rd_kafka_ConfigResource_t *config, const char *name) {
    const char *text = admin_config_text(config, name);
    return text != NULL ? text : "-1";
}

static int64_t config_limit(const rd_kafka_ConfigResource_t *config, const char *name) {
    int64_t limit = strtoll(config_text(config, name), NULL, 10);
    return limit == INT64_MAX ? -1 : limit;
}

static void take_config(const rd_kafka_ConfigResource_t *config, struct topic_facts *facts) {
    facts->config_problem = rd_kafka_ConfigResource_error(config);
    facts->retention_ms = config_limit(config, "retention.ms");
    facts->retention_bytes = config_limit(config, "retention.bytes");
    facts->message_bytes_max = config_limit(config, "max.message.bytes");
    facts->in_sync_needed = config_limit(config, "min.insync.replicas");
    facts->timestamp_age_max_ms = config_limit(config, "message.timestamp.before.max.ms");
    if (facts->timestamp_age_max_ms < 0) { /* as it was named before Kafka 3.6 */
        facts->timestamp_age_max_ms = config_limit(config, "message.timestamp.difference.max.ms");
    }
    facts->compacted = strstr(config_text(config, "cleanup.policy"), "compact") != NULL;
    facts->append_time =
        strcmp(config_text(config, "message.timestamp.type"), "LogAppendTime") == 0;
    facts->unclean_election =
        strcmp(config_text(config, "unclean.leader.election.enable"), "true") == 0;
}

static void read_config(rd_kafka_t *client, const char *topic, struct topic_facts *facts) {
    facts->config_problem = RD_KAFKA_RESP_ERR__FAIL;
    const rd_kafka_ConfigResource_t *config = NULL;
    struct error error;
    rd_kafka_event_t *reply = admin_topic_config(client, topic, &config, &error);
    if (reply != NULL) {
        take_config(config, facts);
        rd_kafka_event_destroy(reply);
    }
}

struct topic_facts inspect_topic(rd_kafka_t *client, const char *topic) {
    struct topic_facts facts = {0};
    read_partitions(client, topic, &facts);
    if (facts.problem == RD_KAFKA_RESP_ERR_NO_ERROR) {
        facts.rights = topic_rights(client, topic);
        read_config(client, topic, &facts);
    }
    return facts;
}

rd_kafka_resp_err_t inspect_creation(rd_kafka_t *client, const char *topic) {
    struct admin_call call = admin_start(client, ADMIN_TIMEOUT_MS);
    must(rd_kafka_AdminOptions_set_validate_only(call.options, 1, NULL, 0) ==
         RD_KAFKA_RESP_ERR_NO_ERROR);
    rd_kafka_NewTopic_t *wanted = rd_kafka_NewTopic_new(topic, 1, -1, NULL, 0);
    rd_kafka_CreateTopics(client, &wanted, 1, call.options, call.queue);
    rd_kafka_resp_err_t problem = RD_KAFKA_RESP_ERR__FAIL;
    struct error error;
    rd_kafka_event_t *reply = admin_finish(call, &error);
    if (reply != NULL) {
        size_t count;
        problem = rd_kafka_topic_result_error(rd_kafka_CreateTopics_result_topics(
            rd_kafka_event_CreateTopics_result(reply), &count)[0]);
        rd_kafka_event_destroy(reply);
    }
    rd_kafka_NewTopic_destroy(wanted);
    return problem;
}
