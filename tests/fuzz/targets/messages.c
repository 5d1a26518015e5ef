// Fuzzes the data server's messages, as its server and its client take them. No socket is opened.
#include "core/data/remote/description.h"
#include "core/data/remote/offer.h"
#include "core/formats/array_file.h"
#include "tests/fuzz/fuzzer.h"

static const Offer *small_offer(void) {
    static const Offer *offer;
    if (offer) return offer;
    Arena *arena = arena_new();
    Error error = {0};
    ArrayList arrays = {0};
    arrays_add(arena, &arrays, "input", DTYPE_U8, SHAPE(8, 1, 3, 3));
    arrays_add(arena, &arrays, "target", DTYPE_I32, SHAPE(8));
    INSIST(array_file_write("served.npz", arrays, &error));
    const Instance *instance = instantiate_text(arena, fuzzer_registry(), &dataset_kind,
                                                "{arrays: {train: served.npz}}", &error);
    const Dataset *dataset =
        dataset_open(arena, instance, (DatasetOptions){fuzzer_registry()}, &error);
    INSIST(dataset);
    return offer = offer_make(arena, dataset, &error);
}

// Whatever is asked, the reply is a sound message.
static void serve(Arena *arena, Bytes request) {
    Error failure = {0};
    Answer *answer = offer_answer(small_offer(), arena, request);
    answer_fill(answer, 0, answer->rows.count, &failure);
    INSIST(message_decode(answer_reply(answer, &failure), &(Message){0}, &(Error){0}));
}

static bool take_samples(Arena *arena, const Message *reply, Error *error) {
    const Signature *signature = &small_offer()->dataset->signature;
    SampleRows rows = {2, (int64_t[]){0, 1}, (uint64_t[]){0, 0}};
    for (int i = 0; i < signature->count; i++)
        rows.fields[i] = arena_alloc(arena, 2 * (size_t)sample_field_bytes(&signature->fields[i]));
    Message request = message_asking_for(arena, SPLIT_TRAIN, &rows);
    return message_answers(reply, &request) ? message_take_samples(reply, signature, &rows, error)
                                            : fail(error, ERROR_DATA, "it answers another request");
}

bool fuzz_messages(Arena *arena, Bytes input, Error *error) {
    serve(arena, input);
    Message message;
    if (!message_decode(input, &message, error)) return false;
    switch (message.kind) {
    case REPLY_DESCRIPTION:
        return description_decode(arena, fuzzer_registry(), message.body, error);
    case REPLY_SAMPLES: return take_samples(arena, &message, error);
    case REPLY_FAILURE: return !message_fail(message.body, &(Error){0});
    default: return message_text(arena, message.body);
    }
}
