#include "consumer/shard/stamp.h"

#include "state/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char hex_digits[] = "0123456789abcdef";
enum {
    ID_DIGITS = 2 * sizeof(struct journal_id)
};

void stamp_offset(struct log_offset *offset, const struct journal_header *header,
                  const struct journal_position *position) {
    const struct journal_topic *topic = &header->topics[position->topic];
    char id[ID_DIGITS + 1] = {0};
    for (size_t i = 0; i < ID_DIGITS; i++) {
        id[i] = hex_digits[(topic->id.bytes[i / 2] >> (i % 2 == 0 ? 4 : 0)) & 15];
    }
    size_t gap_count = 0;
    for (size_t i = 0; i < header->gap_count; i++) {
        gap_count += header->gaps[i].topic == position->topic &&
                     header->gaps[i].partition == position->partition;
    }
    offset->topic = topic->name;
    offset->partition = position->partition;
    offset->offset = position->offset;
    (void)snprintf(offset->stamp, sizeof offset->stamp,
                   "order-dedup/1 topic=%s start=%" PRId64 " gaps=%zu cluster=%s", id,
                   position->start_offset, gap_count, header->cluster_id);
}

/* What follows `label` at the start of `text`; NULL if either is missing. */
static const char *after(const char *text, const char *label) {
    return text != NULL && strncmp(text, label, strlen(label)) == 0 ? text + strlen(label) : NULL;
}

static const char *after_number(const char *text, int64_t *number) {
    char *end = NULL;
    *number = text != NULL ? strtoll(text, &end, 10) : 0;
    return end;
}

bool stamp_parse(const char *text, struct stamp *stamp) {
    *stamp = (struct stamp){0};
    text = after(text, "order-dedup/1 topic=");
    if (text == NULL || strspn(text, hex_digits) != ID_DIGITS) {
        return false;
    }
    for (size_t i = 0; i < ID_DIGITS; i++) {
        uint8_t *byte = &stamp->topic_id.bytes[i / 2];
        *byte = (uint8_t)(*byte << 4 | (strchr(hex_digits, text[i]) - hex_digits));
    }
    int64_t gap_count = 0;
    text = after_number(after(text + ID_DIGITS, " start="), &stamp->start_offset);
    text = after(after_number(after(text, " gaps="), &gap_count), " cluster=");
    if (text == NULL) {
        return false;
    }
    stamp->gap_count = (uint64_t)gap_count;
    text_copy(stamp->cluster_id, sizeof stamp->cluster_id, text);
    return true;
}
