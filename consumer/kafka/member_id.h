/* An instance's id in the election, kept in its state directory. */
#ifndef CONSUMER_KAFKA_MEMBER_ID_H
#define CONSUMER_KAFKA_MEMBER_ID_H

#include "state/base/error.h"

struct member_id {
    char text[33];
};

/* Makes one if the directory has none that is whole. */
bool member_id_load(const char *state_dir, struct member_id *id, struct error *error);
bool member_id_renew(const char *state_dir, struct member_id *id, struct error *error);

#endif
