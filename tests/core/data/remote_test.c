// The data server's messages, at both ends, sound and not.
#include "core/base/system.h"
#include "core/base/utf8.h"
#include "core/data/loader.h"
#include "core/data/remote/description.h"
#include "core/data/remote/link.h"
#include "core/data/remote/server.h"
#include "core/net/responder.h"
#include "tests/support/data.h"

#include <stdlib.h>

enum { SAMPLES = 7 };

// The pictures have an odd number of bytes, so the labels after them need padding.
static const Offer *small_offer(void) {
    unsetenv(KEY_FILE_VARIABLE);
    test_write_samples("a.npz", test_ramp(DTYPE_U8, SHAPE(SAMPLES, 1, 3, 3)),
                       test_ramp(DTYPE_I32, SHAPE(SAMPLES)));
    const Dataset *dataset =
        test_open_dataset("{arrays: {train: a.npz, transforms: [random_horizontal_flip]}}");
    ASSERT_OK(dataset);
    const Offer *offer = offer_make(test_arena, dataset, test_error);
    ASSERT_OK(offer);
    return offer;
}

static Message asking_for(int64_t index) {
    char wanted;
    return message_asking_for(test_arena, SPLIT_TRAIN,
                              &(SampleRows){1, &index, &(uint64_t){0}, {&wanted, &wanted}});
}

static Bytes reply_to(const Offer *offer, Arena *arena, Bytes request) {
    Error failure = {0};
    const Answer *answer = offer_answer(offer, arena, request);
    answer_fill(answer, 0, answer->rows.count, &failure);
    return answer_reply(answer, &failure);
}

static bool is_answered(const Offer *offer, Bytes request) {
    Message reply;
    ASSERT_OK(message_decode(reply_to(offer, test_arena, request), &reply, test_error));
    return reply.kind != REPLY_FAILURE || message_fail(reply.body, test_error);
}

TEST(a_request_for_what_the_data_lacks_is_answered_with_a_failure) {
    const Offer *offer = small_offer();
    Message split = asking_for(0), field = split, place = split;
    split.split = SPLIT_TEST;
    field.fields = 4;
    place.kind = ASK_PLACE;
    const struct {
        Message request;
        const char *words;
    } cases[] = {
        {asking_for(SAMPLES), "has no sample 7"},
        {asking_for(-1), "has no sample -1"},
        {split, "no test split"},
        {field, "only 2 fields"},
        {place, "malformed"},
        {{REPLY_SAMPLES, offer->identity}, "no request"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        ASSERT_FAILS(is_answered(offer, message_encode(test_arena, cases[i].request)), ERROR_DATA,
                     cases[i].words);
    Bytes newer = test_flip(message_encode(test_arena, asking_for(0)), 8 * 8 + 1);
    ASSERT_FAILS(is_answered(offer, newer), ERROR_DATA, "version 3 of the data protocol");
}

TEST(every_cut_or_flipped_request_gets_a_sound_reply) {
    const Offer *offer = small_offer();
    Bytes request = message_encode(test_arena, asking_for(3));
    for (size_t size = 0; size < request.size; size++)
        ASSERT_FAILS(is_answered(offer, test_cut(request, size)), ERROR_DATA, "the message");
    for (size_t bit = 0; bit < 8 * request.size; bit++) {
        is_answered(offer, test_flip(request, bit));
        *test_error = (Error){0};
    }
}

TEST(every_flipped_description_is_taken_or_refused) {
    const Offer *offer = small_offer();
    const Registry *registry = offer->dataset->options.registry;
    ASSERT_OK(description_decode(test_arena, registry, offer->description, test_error));
    for (size_t bit = 0; bit < 8 * offer->description.size; bit += 3) {
        Arena *arena = arena_new();
        if (!description_decode(arena, registry, test_flip(offer->description, bit), test_error))
            test_expect_error(ERROR_DATA, "malformed", __FILE__, __LINE__);
        arena_free(arena);
    }
}

static const struct {
    const char *key, *json;
} unsound_parts[] = {
    {"counts", "[-1, 0, 0]"},
    {"counts", "[9000000000000000000, 0, 0]"},
    {"fingerprint", "null"},
    {"tokenizer", "{\"definition\": \"{}\", \"config\": {}}"},
    {"augmentations", "[\"{resize: {size: 2}}\"]"},
    {"reading", "\"{address: 'tcp://127.0.0.1:1'}\""},
    {"reading", "\"{_target_: gymnasium}\""},
    {"reading", "\"{fill_limit: -1}\""},
};

TEST_EACH(a_description_brings_nothing_but_sound_data, unsound_parts) {
    const Offer *offer = small_offer();
    json_t *json = json_parse(test_arena, offer->description, "description", test_error);
    json_object_set_new(json, unsound_parts[_i].key,
                        json_loads(unsound_parts[_i].json, JSON_DECODE_ANY, NULL));
    ASSERT_FAILS(description_decode(test_arena, offer->dataset->options.registry,
                                    bytes_of_text(json_line(test_arena, json)), test_error),
                 ERROR_DATA, unsound_parts[_i].key);
}

TEST(a_peers_text_cannot_steer_the_terminal) {
    ck_assert_str_eq(message_text(test_arena, bytes_of_text("ü\x1b[2J\n\xc2\x9b\xff.")),
                     "ü?[2J???.");
}

TEST(the_identity_changes_with_any_sample_of_arrays) {
    Array input = test_ramp(DTYPE_U8, SHAPE(64, 1, 256, 256));
    const Dataset *datasets[2];
    const Offer *offers[2];
    for (int i = 0; i < 2; i++) {
        array_set(array_rows(input, 1, 1), 0, i);
        test_write_samples(i ? "b.npz" : "a.npz", input, (Array){0});
        datasets[i] =
            test_open_dataset(i ? "{arrays: {train: b.npz}}" : "{arrays: {train: a.npz}}");
        ASSERT_OK(offers[i] = offer_make(test_arena, datasets[i], test_error));
    }
    ck_assert_str_ne(offers[0]->identity.text, offers[1]->identity.text);
}

static const Dataset *open_client(const char *address) {
    return test_open_dataset(str_format(test_arena, "{remote: '%s'}", address));
}

// A server that answers a request for the description properly, spoils its next reply, and then
// falls silent.
typedef struct {
    const Offer *offer;
    Responder *responder;
    int spoiling; // -1 for none
    pthread_t thread;
} Spoiler;

static const char *const spoilings[] = {"the samples have", "does not answer the request",
                                        "not of kiln's data protocol", "with other data"};

static void *spoil(void *context) {
    const Spoiler *spoiler = context;
    Arena *arena = arena_new();
    for (int served = 0; served < 2; served++) {
        Letter letter;
        while (!responder_take(spoiler->responder, &letter))
            responder_wait(spoiler->responder, 1, true);
        Bytes reply = reply_to(spoiler->offer, arena, letter.content);
        uint8_t *bytes = (uint8_t *)reply.data;
        if (served && spoiler->spoiling == 0) reply.size--;
        if (served && spoiler->spoiling == 1) bytes[40]++;
        if (served && spoiler->spoiling == 2) reply.size = 0;
        if (served && spoiler->spoiling == 3) bytes[16] = bytes[16] == '0' ? '1' : '0';
        responder_reply(spoiler->responder, letter.sender, reply);
    }
    arena_free(arena);
    return NULL;
}

static const Split *split_of_spoiler(Spoiler *spoiler, int spoiling) {
    *spoiler = (Spoiler){
        small_offer(),
        responder_open(test_arena, "tcp://127.0.0.1:*", (ResponderOptions){0}, test_error),
        spoiling};
    ASSERT_OK(spoiler->responder && thread_start(&spoiler->thread, spoil, spoiler, test_error));
    const Dataset *client = open_client(responder_address(spoiler->responder));
    ASSERT_OK(client);
    return client->splits[SPLIT_TRAIN];
}

TEST_EACH(a_client_refuses_a_spoiled_reply, spoilings) {
    Spoiler spoiler;
    uint8_t pixels[9];
    ASSERT_FAILS(split_read_field(split_of_spoiler(&spoiler, _i), 2, 0, pixels, test_error),
                 ERROR_DATA, spoilings[_i]);
    pthread_join(spoiler.thread, NULL);
}

// The worker has asked for the second batch by the time that it hands over the first.
TEST(a_loader_that_is_freed_does_not_wait_for_its_silent_server) {
    Spoiler spoiler;
    Arena *arena = arena_new();
    Loader *loader = loader_for_evaluation(arena, split_of_spoiler(&spoiler, -1), 1, 1, test_error);
    ASSERT_OK(loader_next(loader, test_error));
    pthread_join(spoiler.thread, NULL);
    double began = system_seconds();
    arena_free(arena);
    ck_assert_double_lt(system_seconds() - began, 30);
}

typedef struct {
    DataServer *server;
    pthread_t thread;
    volatile sig_atomic_t stop;
} Running;

static void *run_server(void *context) {
    Running *running = context;
    data_server_run(running->server, &running->stop);
    return NULL;
}

static const char *start_server(Running *running, Arena *arena, const Offer *offer) {
    DataServerOptions options = {"tcp://127.0.0.1:*", .workers = 3};
    *running = (Running){data_server_open(arena, offer, options, test_error)};
    ASSERT_OK(running->server && thread_start(&running->thread, run_server, running, test_error));
    return data_server_address(running->server);
}

static void stop_server(Running *running) {
    running->stop = 1;
    pthread_join(running->thread, NULL);
}

static void assert_garbage_is_refused(const char *address) {
    Requester *requester = requester_open(test_arena, address, (RequesterOptions){0}, test_error);
    Bytes garbage[] = {bytes_of_text("GET /"), bytes_of_text("")};
    for (int count = 1; count <= COUNT_OF(garbage); count++) {
        FrameList frames;
        Message reply;
        ASSERT_OK(requester_send(requester, (FrameList){garbage, count}, test_error));
        while (requester_receive(requester, 1, &frames) == REPLY_PENDING) {
        }
        ASSERT_OK(message_decode(frames.items[0], &reply, test_error));
        ck_assert_int_eq(reply.kind, REPLY_FAILURE);
    }
}

TEST(a_server_outlives_garbage_and_gives_two_clients_batches_larger_than_a_message) {
    unsetenv(KEY_FILE_VARIABLE);
    Array input = test_ramp(DTYPE_I32, SHAPE(MOST_ROWS + 5, 1));
    test_write_samples("a.npz", input, (Array){0});
    Running running;
    const char *address = start_server(
        &running, test_arena,
        offer_make(test_arena, test_open_dataset("{arrays: {train: a.npz}}"), test_error));
    assert_garbage_is_refused(address);
    for (int i = 0; i < 2; i++) {
        const Dataset *client = open_client(address);
        ASSERT_OK(client);
        Loader *loader = loader_for_evaluation(test_arena, client->splits[SPLIT_TRAIN], INT32_MAX,
                                               i, test_error);
        const Batch *batch = loader_next(loader, test_error);
        ASSERT_OK(batch);
        test_assert_same_array(batch->fields[0], input);
    }
    stop_server(&running);
}

static const struct {
    const char *text;
    enum { INVALID, ONLY_TO_LISTEN, OUTSIDE, LOOPBACK } meaning;
} addresses[] = {
    {"tcp://127.0.0.1:80", LOOPBACK},
    {"tcp://127.9.9.9:65535", LOOPBACK},
    {"tcp://localhost:80", LOOPBACK},
    {"tcp://[::1]:80", LOOPBACK},
    {"tcp://0.0.0.0:80", OUTSIDE},
    {"tcp://[::]:80", OUTSIDE},
    {"tcp://127.0.0.1.example:80", OUTSIDE},
    {"tcp://*:80", ONLY_TO_LISTEN},
    {"tcp://eth0:*", ONLY_TO_LISTEN},
    {"tcp://127.0.0.1:0;host.example:80", INVALID},
    {"tcp://127.0.0.1:80x", INVALID},
    {"tcp://127.0.0.1:65536", INVALID},
    {"tcp://127.0.0.1", INVALID},
    {"tcp://:80", INVALID},
    {"tcp://[:80", INVALID},
    {"ipc://file", INVALID},
};

TEST(an_address_is_loopback_by_its_text_alone) {
    for (int i = 0; i < COUNT_OF(addresses); i++) {
        TcpAddress address = {0};
        const char *text = addresses[i].text;
        int meaning = tcp_address_parse(test_arena, text, false, &address)
                          ? (address.is_loopback ? LOOPBACK : OUTSIDE)
                      : tcp_address_parse(test_arena, text, true, &address) ? ONLY_TO_LISTEN
                                                                            : INVALID;
        ck_assert_msg(meaning == (int)addresses[i].meaning, "%s is taken as %d", text, meaning);
    }
}
