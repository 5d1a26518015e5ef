// A connection to the Python bridge, which kiln starts or finds running. bridge/kiln_bridge.py
// describes the messages.
#pragma once

#include "core/formats/json.h"
#include "core/net/zeromq.h"

enum { BRIDGE_PROTOCOL = 1 };

// The text of that file.
extern const char bridge_source[];

typedef struct {
    const char *address;     // of one that runs; or else, to start one:
    const char *python, *id; // the interpreter, and what it serves
    const char *kwargs;      // a JSON object
    double timeout;          // in seconds, for its start and for each reply; 0 for none
} BridgeOptions;

typedef struct Bridge Bridge;

// One that kiln has started ends when the arena is freed.
Bridge *bridge_open(Arena *arena, BridgeOptions options, Error *error);
// Sends a header, whose reference it takes, and `data` unless that is empty. Returns the reply's
// header, in `arena`, and its further frames. A bridge that is gone or silent is ERROR_STOPPED, and
// an exception in it is ERROR_DATA.
const json_t *bridge_call(Bridge *bridge, Arena *arena, json_t *header, Bytes data,
                          FrameList *frames, Error *error);
