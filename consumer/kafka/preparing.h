/* Gets a deployment's topics ready to be written to; see cluster_prepare(). */
#ifndef CONSUMER_KAFKA_PREPARING_H
#define CONSUMER_KAFKA_PREPARING_H

#include "consumer/kafka/cluster.h"
#include "consumer/kafka/surveyor.h"

bool preparing_topics(const struct surveyor *surveyor, bool grow_journal,
                      struct message_limits *limits, struct error *error);

#endif
