// The keys with which ZeroMQ's CURVE encrypts a connection, and each end proves who it is. A folder
// holds those of one server:
//
//     server.key     its secret key
//     NAME.key       for a client to take along: its secret key, and the server's public one
//     NAME.allowed   that client's public key; the server admits those that have such a file
//
// No message ever quotes a key.
#pragma once

#include "core/base/file.h"

enum { CURVE_KEY_BYTES = 32, CURVE_KEY_LENGTH = 40 };

typedef struct {
    char text[CURVE_KEY_LENGTH + 1]; // in Z85
} CurveKey;

typedef struct {
    CurveKey secret, public, server;
} ClientKeys;

typedef struct {
    CurveKey secret;
    LIST(CurveKey) admitted;
} ServerKeys;

// Adds a client to the folder, which gets the server's key first if it has none. Replaces nothing.
// Returns the path of the client's file.
const char *curve_keys_add_client(Arena *arena, const char *folder, const char *name, Error *error);

// A file that is missing or holds no such keys is an ERROR_DATA.
const ServerKeys *curve_keys_of_server(Arena *arena, const char *folder, Error *error);
const ClientKeys *curve_keys_of_client(Arena *arena, const char *path, Error *error);
