/* The socket that --listen names. */
#ifndef CONSUMER_HTTP_LISTENER_H
#define CONSUMER_HTTP_LISTENER_H

#include "state/base/error.h"
#include "state/format/journal.h"

struct http_listener {
    int socket; /* the caller's to close */
    bool loopback;
    /* With the port that it got, and this machine's name in place of "every address". */
    char url[JOURNAL_NAME_BYTES];
};

/* `address` is PORT, which means loopback, HOST:PORT or [IPV6]:PORT. Port 0 takes a free one. */
bool http_listen(const char *address, struct http_listener *listener, struct error *error);
/* Where this machine reaches such a listener. `url` has JOURNAL_NAME_BYTES. */
bool http_listener_url(const char *address, char *url, struct error *error);

/* Whether it is http:// or https:// and a host, and safe to put before a path in a header. */
bool http_url_valid(const char *url);

#endif
