// Identifies the served data, and answers requests for it.
#include "core/data/remote/offer.h"

#include "core/base/system.h"
#include "core/data/remote/description.h"
#include "core/formats/sha256.h"

// What the identity reads of each split: bytes, or samples.
enum { HASHED_BYTES = 1 << 26, HASHED_IF_LARGE = 1 << 16, HASHED_IF_COSTLY = 64 };

bool offer_check_config(const Instance *dataset, DataNeeds needs, Error *error) {
    const char *name = dataset->component->name;
    if (dataset_is_remote(dataset)) {
        instance_fail(dataset, NULL, error, "remote is a server's client, and cannot be served");
        return error_hint(error, "serve the config that names the files");
    }
    if (((const DatasetType *)dataset->type)->is_environment)
        return instance_fail(dataset, NULL, error,
                             "%s is an environment, and only samples can be served", name);
    return needs.form != NEEDS_PROBLEMS ||
           instance_fail(dataset, NULL, error,
                         "the task takes prompts from %s, and only samples can be served", name);
}

// Split.is_cheap would not do: it depends on the machine's memory, and the identity must not.
static bool is_costly(const Dataset *dataset) {
    bool is_builtin = false;
    for (const void *const *type = builtin_datasets; *type; type++)
        is_builtin |= *type == dataset->instance->type;
    return !is_builtin || dataset->pipeline.training.count || dataset->pipeline.evaluation.count;
}

static int64_t hashed_count(const Dataset *dataset, int64_t samples, int64_t sample_bytes) {
    int64_t fitting = ceil_div(HASHED_BYTES, sample_bytes);
    if (is_costly(dataset)) return min_i64(samples, HASHED_IF_COSTLY);
    return samples <= fitting ? samples : min_i64(fitting, HASHED_IF_LARGE);
}

// Evenly spread samples, the first and the last among them. Those for training are drawn with a
// key, which brings their random crops into the hash.
static bool hash_split(Sha256 *hash, const Dataset *dataset, SplitId id, Error *error) {
    Arena *arena = arena_new();
    const Split *split = dataset->splits[id];
    const Signature *signature = split->signature;
    int64_t offsets[MAX_SAMPLE_FIELDS];
    int64_t size =
        message_samples_layout(signature, &(Message){.fields = UINT32_MAX, .count = 1}, offsets);
    int64_t count = hashed_count(dataset, split->count, size);
    char *sample = arena_alloc(arena, (size_t)size);
    void *fields[MAX_SAMPLE_FIELDS] = {0};
    for (int field = 0; field < signature->count; field++)
        fields[field] = sample + offsets[field];
    for (int64_t i = 0; i < count && system_check_stop("the server", error); i++) {
        int64_t index = (int64_t)((__int128)i * (split->count - 1) / max_i64(count - 1, 1));
        if (!split->read(split, index, id == SPLIT_TRAIN ? 2 * (uint64_t)i + 1 : 0, fields, error))
            break;
        sha256_add(hash, sample, (size_t)size);
    }
    arena_free(arena);
    return !failed(error);
}

const Offer *offer_make(Arena *arena, const Dataset *dataset, Error *error) {
    Offer *offer = NEW(arena, Offer);
    offer->dataset = dataset;
    if (!description_encode(arena, dataset, &offer->description, error)) return NULL;
    Sha256 hash = sha256_start();
    sha256_add(&hash, offer->description.data, offer->description.size);
    for (SplitId id = 0; id < SPLIT_COUNT; id++)
        if (dataset->splits[id] && !hash_split(&hash, dataset, id, error)) return NULL;
    memcpy(offer->identity.text, sha256_finish(&hash).text, IDENTITY_LENGTH);
    return offer;
}

static Bytes encode_reply(const Answer *answer, Message request, MessageKind kind, Bytes body) {
    Message reply = request;
    reply.kind = kind;
    reply.identity = answer->offer->identity;
    reply.body = body;
    return message_encode(answer->arena, reply);
}

// The rows are read straight into the reply.
static void prepare_samples(Answer *answer, Message request, SampleRows rows) {
    const Signature *signature = answer->split->signature;
    int64_t offsets[MAX_SAMPLE_FIELDS], size = message_samples_layout(signature, &request, offsets);
    answer->reply = encode_reply(answer, request, REPLY_SAMPLES, (Bytes){NULL, (size_t)size});
    answer->rows = rows;
    for (int field = 0; field < signature->count; field++)
        if (request.fields >> field & 1)
            answer->rows.fields[field] =
                (char *)answer->reply.data + MESSAGE_HEADER + offsets[field];
}

static bool prepare(Answer *answer, Message request, Error *error) {
    if (request.kind >= REPLY_DESCRIPTION)
        return fail(error, ERROR_DATA, "the message is no request");
    if (request.kind == ASK_DESCRIPTION) {
        answer->reply =
            encode_reply(answer, request, REPLY_DESCRIPTION, answer->offer->description);
        return true;
    }
    const Split *split = answer->split = answer->offer->dataset->splits[request.split];
    SampleRows rows;
    if (!message_rows(answer->arena, &request, split, &rows, error)) return false;
    if (request.kind == ASK_SAMPLES) {
        prepare_samples(answer, request, rows);
        return true;
    }
    const char *place =
        split->locate(split, answer->arena, rows.indices[0], __builtin_ctz(request.fields));
    answer->reply = encode_reply(answer, request, REPLY_PLACE, bytes_of_text(place));
    return true;
}

Answer *offer_answer(const Offer *offer, Arena *arena, Bytes request) {
    Answer *answer = NEW(arena, Answer);
    *answer = (Answer){offer, arena};
    Error flaw = {0};
    Message message;
    if (!message_decode(request, &message, &flaw) || !prepare(answer, message, &flaw))
        answer->reply = answer_reply(answer, &flaw);
    return answer;
}

bool answer_fill(const Answer *answer, int64_t first, int64_t count, Error *failure) {
    if (!count) return true;
    SampleRows part = sample_rows_part(&answer->rows, answer->split->signature, first, count);
    return split_read_rows(answer->split, &part, failure);
}

Bytes answer_reply(const Answer *answer, const Error *failure) {
    return failed(failure) ? encode_reply(answer, (Message){0}, REPLY_FAILURE,
                                          message_of_failure(answer->arena, failure))
                           : answer->reply;
}
