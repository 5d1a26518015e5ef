// One exchange with a server through libcurl, in any protocol.
//
// Certificates are always verified: against the file that CURL_CA_BUNDLE or SSL_CERT_FILE names,
// else against the system's. A failure's message is the reason alone, for the caller to put in
// context. It is ERROR_DATA, ERROR_STOPPED, or whatever `receive` reports.
#pragma once

#include "core/base/file.h"
#include "core/net/curl.h"

#include <stdatomic.h>

typedef enum {
    FAULT_LASTING, // trying again would not help
    FAULT_PASSING, // it might
    FAULT_CHANGED, // the file is no longer the one that was found
} Fault;

// Stays open from one exchange to the next. One thread uses it at a time.
typedef struct {
    // Optional: once this is set, work ends within a second. Without it, the flag of system_stop_on
    // does that.
    const atomic_bool *cancel;
    // Optional, beside `cancel`: is asked as often, and ends the work too.
    bool (*should_stop)(void *context);
    void *context;
    Fault fault; // of the last failure
    CURL *handle;
} Connection;

Connection *connection_new(Arena *arena, const atomic_bool *cancel);
// Fails with ERROR_STOPPED if the work is to end.
bool connection_check_stop(const Connection *connection, Error *error);
// Sleeps until that time on system_seconds, or fails likewise.
bool connection_wait_until(const Connection *connection, double end, Error *error);
// Fails with ERROR_DATA, and notes the fault.
bool connection_fail(Connection *connection, Fault fault, Error *error, const char *format, ...)
    PRINTF_LIKE(4);

typedef struct {
    long status;        // 0 for SFTP
    StringList headers; // "Name: value"
} HttpReply;

typedef struct Transfer Transfer;

struct Transfer {
    Arena *arena; // holds the reply
    const char *url;

    // Options.
    const char *method; // of HTTP, where it is not GET, HEAD or PUT
    StringList headers;
    bool wants_no_body;
    const Bytes *upload;
    const char *user, *password, *token; // the last is a bearer token
    bool reads_netrc;
    const char *ca_bundle;
    long patience; // seconds of silence that end it, if more than the usual 60
    long deadline; // seconds in all
    // Gets the body of a success, which otherwise goes to `text`. It may end the exchange, with or
    // without a failure, by returning false.
    bool (*receive)(Transfer *transfer, Bytes bytes, Error *error);
    // Sets further options of libcurl's.
    void (*configure)(Transfer *transfer, CURL *handle);
    void *context;

    // Results.
    CURLcode code;
    HttpReply reply;
    const char *redirect; // where the reply points; may be NULL
    Text text;
    curl_off_t length, modified; // of the body, in bytes and in seconds since 1970; -1 if unknown
};

// Any status is a success.
bool transfer_perform(Connection *connection, Transfer *transfer, Error *error);
Fault fault_of_status(long status);
// NULL if the reply has no header of that name, in any letter case.
const char *http_header(const HttpReply *reply, const char *name);
// libcurl's form of a list, in the arena.
struct curl_slist *curl_list_of(Arena *arena, StringList lines);
// An environment variable; NULL if it is unset or empty.
const char *net_variable(const char *name);
