/* Keys as stored bytes, as parts and as text. Each `string` is a varint length and its bytes:
 *
 *   an order's key       string namespace | string part ... [ | 0 | string trading day ]
 *   debounced contents   string namespace | 0 | string rule | field ...
 *
 * No part is empty, and the default namespace is written as the empty string.
 */
#ifndef CONSUMER_DECIDE_KEY_H
#define CONSUMER_DECIDE_KEY_H

#include "consumer/decide/rules.h"

enum {
    KEY_PARTS_MAX = 16
};

#define KEY_DEFAULT_NAMESPACE "default"

struct key_parts {
    struct slice space; /* the namespace's name */
    struct slice parts[KEY_PARTS_MAX];
    size_t count;
    struct slice day; /* the trading day as 2026-01-31, or empty */
};

/* `parts` borrows from `key`. False unless it is an order's key. */
bool key_split(struct slice key, struct key_parts *parts);

/* Appends one printable line, as in `F1, k1` or `request: F1, r7 on 2026-01-31`. */
void key_append_text(struct buffer *out, struct slice key);

/* Appends the key that an order with these parts has, by the first rule of the namespace whose key
 * has as many parts; the top level is tried first. An empty `space` is the default namespace. Where
 * that rule has a trading day, an empty `day` is the one that `now_ms` falls in. On failure the
 * error says what was expected. Any thread may call it. */
bool key_make(const struct rules *rules, const struct key_parts *parts, int64_t now_ms,
              struct buffer *key, uint32_t *home_shard, struct error *error);

#endif
