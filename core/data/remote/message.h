// What a data server and its clients send each other. A message is one frame, and all its numbers
// are little-endian:
//
//     offset  bytes
//     0       8      "kilndata"
//     8       4      MESSAGE_VERSION; a later version keeps these 12 bytes, and may change the rest
//     12      4      kind
//     16      16     in a reply, the identity of the server's data, as hex digits; else zeros
//     32      4      split
//     36      4      fields: bit i stands for the signature's field i
//     40      8      count
//     48             the body
//
// Each request stands alone and has one right answer, so it can be sent again, to a server that has
// restarted, and a server keeps nothing about its clients. Nothing here touches a socket.
#pragma once

#include "core/data/dataset.h"

enum {
    MESSAGE_VERSION = 1,
    MESSAGE_HEADER = 48,
    IDENTITY_LENGTH = 16,
    MOST_ROWS = 1 << 16,      // that one message asks for
    MOST_BYTES = 1 << 24,     // of those rows, unless there is only one
    LARGEST_SAMPLE = 1 << 28, // and of a description
    // Both have room for the header, padding and encryption.
    LARGEST_REQUEST = 16 * MOST_ROWS + 4096,
    LARGEST_REPLY = LARGEST_SAMPLE + 4096,
};

// A reply repeats the split, fields and count of its request. The comments give the bodies.
typedef enum {
    ASK_DESCRIPTION,   // nothing
    ASK_SAMPLES,       // int64 [count] indices, then uint64 [count] keys for random transforms
    ASK_PLACE,         // the same, for one field of one sample
    REPLY_DESCRIPTION, // see description.h
    REPLY_SAMPLES,     // each field in turn as [count, ...], and zeros up to a multiple of 8 bytes
    REPLY_PLACE,       // where the user finds it, as text
    REPLY_FAILURE,     // a message, a zero byte and a hint
    MESSAGE_KINDS,
} MessageKind;

typedef struct {
    char text[IDENTITY_LENGTH + 1];
} Identity;

typedef struct {
    MessageKind kind;
    Identity identity;
    SplitId split;
    uint32_t fields;
    int64_t count;
    Bytes body;
} Message;

// Takes any bytes, and points the body into them. Failures are ERROR_DATA.
bool message_decode(Bytes bytes, Message *message, Error *error);
// A body that has a size but no data is left as zeros, for the caller to fill.
Bytes message_encode(Arena *arena, Message message);
// Whether that is the kind of reply that the request is due, and repeats what it should.
bool message_answers(const Message *reply, const Message *request);

// The bits of the fields that the rows have a place for, and ASK_SAMPLES for those.
uint32_t message_fields_of(const SampleRows *rows);
Message message_asking_for(Arena *arena, SplitId split, const SampleRows *rows);
// The rows that a decoded ASK_SAMPLES or ASK_PLACE names, with no place for any field yet. Fails
// with ERROR_DATA unless the split, which may be NULL, has them all.
bool message_rows(Arena *arena, const Message *request, const Split *split, SampleRows *rows,
                  Error *error);

// How many samples one message may ask for.
int64_t message_most_rows(const Signature *signature, uint32_t fields);
// The size of the body of a REPLY_SAMPLES, and where each of its fields begins.
int64_t message_samples_layout(const Signature *signature, const Message *message,
                               int64_t offsets[MAX_SAMPLE_FIELDS]);
// Copies those of a REPLY_SAMPLES into the rows that it answers. Failures are ERROR_DATA.
bool message_take_samples(const Message *reply, const Signature *signature, const SampleRows *rows,
                          Error *error);

// The body of a REPLY_FAILURE; and the ERROR_DATA that such a body tells of, which returns false.
Bytes message_of_failure(Arena *arena, const Error *failure);
bool message_fail(Bytes body, Error *error);
// A peer's text, cut short and without what a terminal would act on.
char *message_text(Arena *arena, Bytes text);
