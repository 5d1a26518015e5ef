// Writes protobuf's wire format, for messages too few and too simple to need generated code.
//
//     proto_enter(&proto, PERSON_ADDRESS);
//     proto_string(&proto, ADDRESS_TOWN, "Delft");
//     proto_leave(&proto);
#pragma once

#include "core/base/file.h"

enum { PROTO_MAX_DEPTH = 12 };

typedef struct {
    Text *out;
    int depth;
    size_t starts[PROTO_MAX_DEPTH]; // in `out`, of the messages that have been entered
} Proto;

// Any integer, enum or bool.
void proto_int(Proto *proto, int field, int64_t value);
void proto_float(Proto *proto, int field, float value);
void proto_double(Proto *proto, int field, double value);
// Also a packed array of floats or doubles.
void proto_bytes(Proto *proto, int field, const void *data, size_t size);
// Readers refuse a string that is not UTF-8, so it is mended.
void proto_string(Proto *proto, int field, const char *text);

// The fields between these two make a nested message, at most PROTO_MAX_DEPTH deep.
void proto_enter(Proto *proto, int field);
void proto_leave(Proto *proto);
// Leaves every message that was entered since `depth` had that value.
void proto_leave_to(Proto *proto, int depth);
