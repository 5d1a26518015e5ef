// Parses addresses, more strictly than ZeroMQ, which also takes `SOURCE;HOST` and ports like `80x`.
#include "core/net/tcp_address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>

#define SCHEME "tcp://"

static bool is_port(const char *text) {
    char *end;
    long port = strtol(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && port >= 1 && port <= UINT16_MAX;
}

static bool is_name(const char *text) {
    const char *c = text;
    while (isalnum((unsigned char)*c) || (c > text && *c && strchr(".-_", *c)))
        c++;
    return c > text && !*c;
}

static bool parse_host(Arena *arena, const char *host, bool *is_loopback) {
    struct in_addr four;
    struct in6_addr six;
    if (*host == '[' && str_ends_with(host, "]")) {
        bool is_valid = inet_pton(AF_INET6, str_copy_n(arena, host + 1, strlen(host) - 2), &six);
        *is_loopback = is_valid && IN6_IS_ADDR_LOOPBACK(&six);
        return is_valid;
    }
    *is_loopback = inet_pton(AF_INET, host, &four) && ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
    return is_name(host);
}

bool tcp_address_parse(Arena *arena, const char *text, bool to_listen, TcpAddress *address) {
    if (!str_starts_with(text, SCHEME)) return false;
    const char *start = text + strlen(SCHEME), *colon = strrchr(start, ':');
    if (!colon) return false;
    const char *host = str_copy_n(arena, start, (size_t)(colon - start)), *port = colon + 1;
    if (str_equal(host, "localhost")) host = "127.0.0.1";
    *address = (TcpAddress){str_format(arena, SCHEME "%s:%s", host, port)};
    return (parse_host(arena, host, &address->is_loopback) ||
            (to_listen && str_equal(host, "*"))) &&
           (is_port(port) || (to_listen && str_equal(port, "*")));
}
