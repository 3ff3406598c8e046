/* order-ask: queries the stage's HTTP port for orders that order-load sent, at a fixed rate. */
#include "tests/tools/timing.h"
#include "tests/tools/tool.h"
#include "tests/tools/traffic.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const char about[] =
    "Sends GET /v1/orders?key=ID to a loopback port over kept-alive connections, until SIGTERM.\n"
    "Prints {\"queries\", \"found\", \"not_seen\", \"failed\"} and latency percentiles, counted "
    "from\n"
    "when each query was due.";

enum {
    CONNECTIONS = 8,
    REPLY_BYTES_MAX = 4096
};

struct connection {
    int64_t due_us; /* of the query in flight; 0 when idle */
    size_t size;
    char reply[REPLY_BYTES_MAX + 1];
};

struct asker {
    struct traffic traffic;
    int64_t port;
    int64_t records;
    int64_t rate;

    struct pollfd sockets[CONNECTIONS];
    struct connection connections[CONNECTIONS];
    struct timing timing;
    int64_t sent;
    int64_t found;
    int64_t not_seen;
    int64_t failed;
};

static int connect_to(int64_t port) {
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)port),
                                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int socket_fd = socket(AF_INET, SOCK_STREAM, 0);
    if (socket_fd < 0 ||
        connect(socket_fd, (const struct sockaddr *)&address, sizeof address) != 0) {
        tool_fail("port %" PRId64 ": %s", port, strerror(errno));
    }
    return socket_fd;
}

static void send_query(struct asker *asker, size_t index, int64_t due_us) {
    const uint64_t bits = traffic_route_at(&asker->traffic, asker->sent++);
    const int64_t position = (int64_t)(bits % (uint64_t)asker->records);
    struct traffic_order order;
    traffic_write(&asker->traffic, traffic_order_at(&asker->traffic, position), &order);

    char request[128];
    const int size = snprintf(request, sizeof request,
                              "GET /v1/orders?key=%.*s HTTP/1.1\r\nHost: localhost\r\n\r\n",
                              TRAFFIC_ID_BYTES, order.id);
    if (send(asker->sockets[index].fd, request, (size_t)size, MSG_NOSIGNAL) != size) {
        tool_fail("send: %s", strerror(errno));
    }
    asker->connections[index].due_us = due_us;
    asker->connections[index].size = 0;
}

static bool is_whole(const struct connection *connection) {
    static const char header[] = "\r\nContent-Length:";
    const char *blank = strstr(connection->reply, "\r\n\r\n");
    const char *length = strcasestr(connection->reply, header);
    return blank != NULL && length != NULL &&
           strlen(blank + 4) >= strtoul(length + strlen(header), NULL, 10);
}

static void receive(struct asker *asker, size_t index) {
    struct connection *connection = &asker->connections[index];
    const ssize_t size = read(asker->sockets[index].fd, connection->reply + connection->size,
                              REPLY_BYTES_MAX - connection->size);
    if (size <= 0) {
        asker->failed += connection->due_us != 0;
        connection->due_us = 0;
        close(asker->sockets[index].fd);
        asker->sockets[index].fd = connect_to(asker->port);
        return;
    }
    connection->size += (size_t)size;
    connection->reply[connection->size] = '\0';
    if (!is_whole(connection)) {
        return;
    }
    if (strstr(connection->reply, "\"not_seen\"") != NULL) {
        asker->not_seen++;
    } else if (strncmp(connection->reply, "HTTP/1.1 200", strlen("HTTP/1.1 200")) == 0) {
        asker->found++;
    } else {
        asker->failed++;
    }
    timing_add(&asker->timing, connection->due_us, tool_now_us());
    connection->due_us = 0;
}

/* As in order-load, the queries of each millisecond are due at its start. */
static void turn(struct asker *asker, int64_t began_us) {
    for (size_t i = 0; i < CONNECTIONS; i++) {
        const int64_t due_us = began_us + (asker->sent * 1000 / asker->rate * 1000);
        if (asker->connections[i].due_us == 0 && due_us <= tool_now_us()) {
            send_query(asker, i, due_us);
        }
    }
    const struct timespec wait = {.tv_nsec = (1000 - (tool_now_us() - began_us) % 1000) * 1000};
    if (ppoll(asker->sockets, CONNECTIONS, &wait, NULL) <= 0) {
        return;
    }
    for (size_t i = 0; i < CONNECTIONS; i++) {
        if (asker->sockets[i].revents != 0) {
            receive(asker, i);
        }
    }
}

int main(int argc, char **argv) {
    static struct asker asker = {
        .traffic = {.seed = 1,
                    .retry_percent = 10,
                    .retry_distance_min = 1,
                    .retry_distance_max = 1},
        .records = 100000,
        .rate = 2000,
    };
    const struct tool_flag flags[] = {
        {"port", "the stage's --listen port on 127.0.0.1", .number = &asker.port},
        {"records", "ask at random about the load's first so many", .number = &asker.records},
        {"seed", "the load's", .number = &asker.traffic.seed},
        {"retry-percent", "the load's", .number = &asker.traffic.retry_percent},
        {"rate", "queries a second", .number = &asker.rate},
    };
    tool_parse(argc, argv, about, flags, TOOL_COUNT(flags));
    if (asker.port == 0 || asker.records == 0 || asker.rate == 0) {
        tool_fail("--port, --records and --rate must be above 0");
    }
    tool_catch_signals();
    for (size_t i = 0; i < CONNECTIONS; i++) {
        asker.sockets[i] = (struct pollfd){.fd = connect_to(asker.port), .events = POLLIN};
    }

    const int64_t began_us = tool_now_us();
    while (!tool_stop_requested()) {
        turn(&asker, began_us);
    }
    printf("{\"queries\":%" PRId64 ",\"found\":%" PRId64 ",\"not_seen\":%" PRId64
           ",\"failed\":%" PRId64 ",",
           asker.timing.count, asker.found, asker.not_seen, asker.failed);
    timing_print(&asker.timing);
    printf("}\n");
    timing_free(&asker.timing);
    return EXIT_SUCCESS;
}
