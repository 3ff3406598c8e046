/* Blinds the stage to requests that librdkafka sends twice, to show what that defence prevents. */
#include "tests/faults/wrap.h"

#include <librdkafka/rdkafka.h>

WRAP(rd_kafka_interceptor_add_on_request_sent);

rd_kafka_resp_err_t
__wrap_rd_kafka_interceptor_add_on_request_sent(rd_kafka_t *client, const char *name,
                                                rd_kafka_interceptor_f_on_request_sent_t *callback,
                                                void *context) {
    (void)client;
    (void)name;
    (void)callback;
    (void)context;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}
