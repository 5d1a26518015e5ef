// Encodes messages, and checks every number of those that it decodes.
#include "core/data/remote/message.h"

#include "core/base/utf8.h"
#include "core/formats/binary.h"

#include <inttypes.h>

#define MAGIC "kilndata"

enum { ROW_BYTES = sizeof(int64_t) + sizeof(uint64_t), FIELD_ALIGNMENT = 8, LONGEST_TEXT = 1500 };

typedef struct {
    char magic[sizeof MAGIC - 1];
    uint32_t version, kind;
    char identity[IDENTITY_LENGTH];
    uint32_t split, fields;
    uint64_t count;
} Header;

_Static_assert(sizeof(Header) == MESSAGE_HEADER, "the header has no padding");
_Static_assert(MAX_SAMPLE_FIELDS <= 32, "each field has a bit");

static bool has_field(uint32_t fields, int field) {
    return fields >> field & 1;
}

static bool is_whole(const Message *message) {
    bool names_rows = message->fields && message->count &&
                      message->body.size == (size_t)message->count * ROW_BYTES;
    switch (message->kind) {
    case ASK_DESCRIPTION: return !message->fields && !message->count && !message->body.size;
    case ASK_SAMPLES: return names_rows;
    case ASK_PLACE:
        return names_rows && message->count == 1 && __builtin_popcount(message->fields) == 1;
    default: return strspn(message->identity.text, "0123456789abcdef") == IDENTITY_LENGTH;
    }
}

bool message_decode(Bytes bytes, Message *message, Error *error) {
    Header header = {0};
    if (bytes.size < offsetof(Header, kind) || !bytes_start_with(bytes, MAGIC, sizeof header.magic))
        return fail(error, ERROR_DATA, "the message is not of kiln's data protocol");
    memcpy(&header, bytes.data, (size_t)min_i64((int64_t)bytes.size, sizeof header));
    if (header.version != MESSAGE_VERSION) {
        fail(error, ERROR_DATA,
             "the message has version %" PRIu32 " of the data protocol, and this kiln speaks %d",
             header.version, MESSAGE_VERSION);
        return error_hint(error, "run the same kiln at both ends");
    }
    if (bytes.size >= sizeof header && header.kind < MESSAGE_KINDS && header.split < SPLIT_COUNT &&
        header.count <= MOST_ROWS) {
        *message =
            (Message){(MessageKind)header.kind, .split = (SplitId)header.split, header.fields,
                      (int64_t)header.count, bytes_from(bytes, sizeof header)};
        memcpy(message->identity.text, header.identity, sizeof header.identity);
        if (is_whole(message)) return true;
    }
    return fail(error, ERROR_DATA, "the message is malformed");
}

Bytes message_encode(Arena *arena, Message message) {
    Header header = {.version = MESSAGE_VERSION,
                     .kind = message.kind,
                     .split = message.split,
                     .fields = message.fields,
                     .count = (uint64_t)message.count};
    memcpy(header.magic, MAGIC, sizeof header.magic);
    memcpy(header.identity, message.identity.text, sizeof header.identity);
    uint8_t *data = arena_alloc(arena, sizeof header + message.body.size);
    memcpy(data, &header, sizeof header);
    if (message.body.data) memcpy(data + sizeof header, message.body.data, message.body.size);
    return (Bytes){data, sizeof header + message.body.size};
}

bool message_answers(const Message *reply, const Message *request) {
    return reply->kind == REPLY_DESCRIPTION + request->kind && reply->split == request->split &&
           reply->fields == request->fields && reply->count == request->count;
}

uint32_t message_fields_of(const SampleRows *rows) {
    uint32_t fields = 0;
    for (int field = 0; field < MAX_SAMPLE_FIELDS; field++)
        if (rows->fields[field]) fields |= 1U << field;
    return fields;
}

Message message_asking_for(Arena *arena, SplitId split, const SampleRows *rows) {
    size_t half = (size_t)rows->count * sizeof(int64_t);
    uint8_t *body = arena_alloc(arena, 2 * half);
    memcpy(body, rows->indices, half);
    memcpy(body + half, rows->keys, half);
    return (Message){
        ASK_SAMPLES, .split = split, message_fields_of(rows), rows->count, {body, 2 * half}};
}

bool message_rows(Arena *arena, const Message *request, const Split *split, SampleRows *rows,
                  Error *error) {
    const char *name = split_names[request->split];
    if (!split) return fail(error, ERROR_DATA, "the data has no %s split", name);
    if ((uint64_t)request->fields >> split->signature->count)
        return fail(error, ERROR_DATA, "a sample has only %d fields", split->signature->count);
    if (request->count > message_most_rows(split->signature, request->fields))
        return fail(error, ERROR_DATA, "%" PRId64 " samples are too many for one message",
                    request->count);
    const int64_t *indices = arena_copy(arena, request->body.data, request->body.size);
    *rows = (SampleRows){request->count, indices, (const uint64_t *)(indices + request->count)};
    for (int64_t i = 0; i < rows->count; i++)
        if (indices[i] < 0 || indices[i] >= split->count)
            return fail(error, ERROR_DATA, "the %s split has no sample %" PRId64, name, indices[i]);
    return true;
}

int64_t message_most_rows(const Signature *signature, uint32_t fields) {
    int64_t bytes = 0;
    for (int field = 0; field < signature->count; field++)
        if (has_field(fields, field)) bytes += sample_field_bytes(&signature->fields[field]);
    return min_i64(MOST_ROWS, max_i64(1, MOST_BYTES / max_i64(1, bytes)));
}

int64_t message_samples_layout(const Signature *signature, const Message *message,
                               int64_t offsets[MAX_SAMPLE_FIELDS]) {
    int64_t size = 0;
    for (int field = 0; field < signature->count; field++) {
        offsets[field] = size;
        if (has_field(message->fields, field))
            size += round_up(message->count * sample_field_bytes(&signature->fields[field]),
                             FIELD_ALIGNMENT);
    }
    return size;
}

bool message_take_samples(const Message *reply, const Signature *signature, const SampleRows *rows,
                          Error *error) {
    int64_t offsets[MAX_SAMPLE_FIELDS], size = message_samples_layout(signature, reply, offsets);
    if (reply->body.size != (size_t)size)
        return fail(error, ERROR_DATA, "the samples have %zu bytes, and should have %" PRId64,
                    reply->body.size, size);
    for (int field = 0; field < signature->count; field++)
        if (rows->fields[field])
            memcpy(rows->fields[field], reply->body.data + offsets[field],
                   (size_t)(rows->count * sample_field_bytes(&signature->fields[field])));
    return true;
}

Bytes message_of_failure(Arena *arena, const Error *failure) {
    Text text = {arena};
    text_append_n(&text, failure->message, strlen(failure->message) + 1);
    text_append(&text, failure->hint);
    return (Bytes){(const uint8_t *)text.data, text.length};
}

bool message_fail(Bytes body, Error *error) {
    Arena *arena = arena_new();
    size_t length = strnlen((const char *)body.data, body.size);
    fail(error, ERROR_DATA, "%s", message_text(arena, (Bytes){body.data, length}));
    if (length < body.size)
        error_hint(error, "%s", message_text(arena, bytes_from(body, length + 1)));
    arena_free(arena);
    return false;
}

char *message_text(Arena *arena, Bytes text) {
    Text shown = {arena};
    while (text.size && shown.length < LONGEST_TEXT) {
        uint32_t code;
        int length = utf8_decode(text, &code);
        bool is_printable = length && code >= ' ' && (code < 0x7f || code >= 0xa0);
        text_append_character(&shown, is_printable ? code : '?');
        text = bytes_from(text, length ? (size_t)length : 1);
    }
    return str_copy(arena, text_string(&shown));
}
