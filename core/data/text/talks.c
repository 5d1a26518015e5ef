// Reads conversations from records, in the forms `messages`, ShareGPT and prompt with completion.
#include "core/base/system.h"
#include "core/data/text/text_files.h"
#include "core/formats/records.h"

#include <strings.h>

static const struct {
    const char *name;
    Role role;
} speakers[] = {{"system", ROLE_SYSTEM},       {"user", ROLE_USER},     {"human", ROLE_USER},
                {"assistant", ROLE_ASSISTANT}, {"gpt", ROLE_ASSISTANT}, {"model", ROLE_ASSISTANT}};

// A Parquet file has nulls where JSON would leave a key out.
static json_t *either(const json_t *object, const char *key, const char *other) {
    json_t *value = json_object_get(object, key);
    if (!value || json_is_null(value)) value = json_object_get(object, other);
    return json_is_null(value) ? NULL : value;
}

// Content is text, or a list of parts that are text.
static bool add_message(Arena *arena, Conversation *messages, Role role, const json_t *content,
                        Error *error) {
    Text text = {.arena = arena};
    bool is_text = json_is_string(content) || json_is_array(content);
    if (json_is_string(content))
        text_append_n(&text, json_string_value(content), json_string_length(content));
    for (size_t i = 0; is_text && i < json_array_size(content); i++) {
        const json_t *part = json_object_get(json_array_get(content, i), "text");
        is_text = json_is_string(part);
        if (is_text) text_append_n(&text, json_string_value(part), json_string_length(part));
    }
    PUSH(arena, messages, (Message){role, {(const uint8_t *)text_string(&text), text.length}});
    return is_text ||
           fail(error, ERROR_DATA, "the content of message %d is no text", messages->count);
}

static bool add_list(Arena *arena, Conversation *messages, const json_t *list, Error *error) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *message = json_array_get(list, i);
        const char *name = json_string_value(either(message, "role", "from"));
        int known = 0;
        while (name && known < COUNT_OF(speakers) && strcasecmp(name, speakers[known].name) != 0)
            known++;
        if (!name || known == COUNT_OF(speakers))
            return fail(error, ERROR_DATA,
                        "the role of message %d is %s, not system, user or assistant",
                        messages->count + 1, name ? name : "missing");
        if (json_array_size(json_object_get(message, "tool_calls")))
            return fail(error, ERROR_DATA, "message %d calls tools, which kiln does not render",
                        messages->count + 1);
        if (!add_message(arena, messages, speakers[known].role, either(message, "content", "value"),
                         error))
            return false;
    }
    return true;
}

static const char *const usual_keys[ROLE_COUNT][2] = {
    [ROLE_USER] = {"prompt", "question"}, [ROLE_ASSISTANT] = {"completion", "answer"}};

// `key` may be NULL.
static bool add_side(Arena *arena, Conversation *messages, json_t *record, const char *key,
                     Role role, Error *error) {
    const json_t *side = key ? json_object_get(record, key)
                             : either(record, usual_keys[role][0], usual_keys[role][1]);
    if (json_is_array(side)) return add_list(arena, messages, side, error);
    if (side) return add_message(arena, messages, role, side, error);
    records_fail_missing(record, key ? key : role == ROLE_USER ? "messages" : "completion", error);
    return error_hint(error, "a conversation is a list under `messages` or `conversations`, or the "
                             "two texts that dataset.prompt_column and completion_column name");
}

static bool parse(Arena *arena, json_t *record, TextLayout layout, Conversation *messages,
                  Error *error) {
    const json_t *list = either(record, "messages", "conversations");
    const json_t *system = json_object_get(record, "system");
    if (json_string_length(system)) add_message(arena, messages, ROLE_SYSTEM, system, error);
    if (list)
        add_list(arena, messages, list, error);
    else if (add_side(arena, messages, record, layout.prompt_column, ROLE_USER, error))
        add_side(arena, messages, record, layout.completion_column, ROLE_ASSISTANT, error);
    bool has_answer = false;
    for (int i = 0; i < messages->count; i++) {
        has_answer |= messages->items[i].role == ROLE_ASSISTANT;
        if (i && messages->items[i].role == ROLE_SYSTEM)
            fail(error, ERROR_DATA, "message %d is the system's, which must be first", i + 1);
    }
    if (!has_answer) fail(error, ERROR_DATA, "the assistant has no message, so nothing is taught");
    return !failed(error);
}

// Returns whether the file may have more.
static bool read_batch(Arena *arena, Records *records, const TextFile *file, TalkList *batch,
                       TextTally *tally, Error *error) {
    Error *problem = NEW(arena, Error);
    for (int64_t room = text_batch_bytes(); room > 0; room -= (int64_t)sizeof(Talk)) {
        json_t *record = records_next(records, error);
        if (!record) return false;
        Talk talk = {{0}, file->path, records_unit(records), records_position(records)};
        if (!parse(arena, record, file->layout, &talk.conversation, problem)) {
            records_blame(records, problem);
            if (!text_skip_bad(file->layout, problem, tally, error)) return false;
            *problem = (Error){0};
            continue;
        }
        for (int i = 0; i < talk.conversation.count; i++) {
            tally->bytes += (int64_t)talk.conversation.items[i].content.size;
            room -= (int64_t)talk.conversation.items[i].content.size;
        }
        PUSH(arena, batch, talk);
    }
    return true;
}

bool talks_read(const TextFile *file, TalkSink *sink, void *context, TextTally *tally,
                Error *error) {
    TextLayout layout = file->layout;
    const char *wanted[] = {"messages",
                            "conversations",
                            "system",
                            layout.prompt_column ? layout.prompt_column : usual_keys[ROLE_USER][0],
                            usual_keys[ROLE_USER][1],
                            layout.completion_column ? layout.completion_column
                                                     : usual_keys[ROLE_ASSISTANT][0],
                            usual_keys[ROLE_ASSISTANT][1]};
    Arena *arena = arena_new();
    Records *records =
        records_open(arena, file->path, (StringList){wanted, COUNT_OF(wanted)}, error);
    bool goes_on = records;
    for (bool has_more = true; goes_on && has_more;) {
        Arena *scratch = arena_new();
        TalkList batch = {0};
        has_more = read_batch(scratch, records, file, &batch, tally, error);
        goes_on = !failed(error) && system_check_stop("reading the text", error) &&
                  sink(context, batch, error);
        arena_free(scratch);
    }
    arena_free(arena);
    return goes_on;
}
