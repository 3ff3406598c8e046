/* A command's settings, from its flags, the environment and the settings file. */
#ifndef CONSUMER_CLI_SETTINGS_H
#define CONSUMER_CLI_SETTINGS_H

#include "consumer/kafka/client.h"
#include "consumer/shard/shard.h"

enum rebuild_source {
    REBUILD_FROM_ENGINE,
    REBUILD_FROM_INPUT
};

/* Strings that are not set are NULL. */
struct settings {
    struct kafka_settings kafka;
    struct shard_settings shard; /* `owner`, `owner_url` and `results` are for `run` to fill */
    const json_t *document;      /* all settings, merged, as a settings file would hold them */
    const char *state_dir;

    /* run */
    const char *instance_name;
    uint32_t standby_shards;
    int64_t summary_interval_ms;
    size_t memory_bytes;
    const char *results;
    const char *listen;
    const char *advertise;
    const char *token_file;

    /* rebuild */
    enum rebuild_source from;

    /* audit, check, status */
    bool json;

    /* What follows the flags. */
    char *const *operands;
    size_t operand_count;
};

#endif
