// Reads conversations from records, in the forms `messages`, ShareGPT, Alpaca and prompt with
// completion.
#include "core/base/system.h"
#include "core/data/text/text_files.h"

#include <strings.h>

static const struct {
    const char *name;
    Role role;
} speakers[] = {{"system", ROLE_SYSTEM},       {"user", ROLE_USER},     {"human", ROLE_USER},
                {"assistant", ROLE_ASSISTANT}, {"gpt", ROLE_ASSISTANT}, {"model", ROLE_ASSISTANT}};

#define LIST_KEYS "messages", "conversations"
#define PROMPT_KEYS "prompt", "question", "instruction"
#define COMPLETION_KEYS "completion", "answer", "output"

static bool is_given(const json_t *value) {
    const char *text = json_string_value(value);
    return json_array_size(value) || json_object_size(value) ||
           (text && *text && !str_equal(text, "[]"));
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

static bool add_listed(Arena *arena, Conversation *messages, const json_t *message, Error *error) {
    static const char *const unrendered[] = {"tool_calls", "function_call", "reasoning_content"};
    int number = messages->count + 1, known = 0;
    const char *name = json_string_value(RECORD_FIND(message, "role", "from"));
    while (name && known < COUNT_OF(speakers) && strcasecmp(name, speakers[known].name) != 0)
        known++;
    if (!name || known == COUNT_OF(speakers))
        return fail(error, ERROR_DATA,
                    "the role of message %d is %s, not system, user or assistant", number,
                    name ? name : "missing");
    for (int i = 0; i < COUNT_OF(unrendered); i++)
        if (is_given(json_object_get(message, unrendered[i])))
            return fail(error, ERROR_DATA, "message %d has `%s`, which kiln does not render",
                        number, unrendered[i]);
    const json_t *given = RECORD_FIND(message, "weight");
    double weight = !given ? 1 : json_is_number(given) ? json_number_value(given) : -1;
    if (weight != 0 && weight != 1)
        return fail(error, ERROR_DATA, "the weight of message %d is neither 0 nor 1", number);
    if (!add_message(arena, messages, speakers[known].role,
                     RECORD_FIND(message, "content", "value"), error))
        return false;
    messages->items[number - 1].is_context = weight == 0;
    return true;
}

static bool add_list(Arena *arena, Conversation *messages, const json_t *list, Error *error) {
    if (!json_is_array(list)) return fail(error, ERROR_DATA, "the messages are no list");
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!add_listed(arena, messages, json_array_get(list, i), error)) return false;
    return true;
}

// Alpaca's instructions come with an `input` that they are about.
static const json_t *with_input(Arena *arena, const json_t *record, const json_t *side) {
    const char *input = json_string_value(json_object_get(record, "input"));
    if (!json_is_string(side) || side != json_object_get(record, "instruction") || !input ||
        !*input)
        return side;
    return json_own(arena, json_sprintf("%s\n\n%s", json_string_value(side), input));
}

static bool add_side(Arena *arena, Conversation *messages, json_t *record, TextLayout layout,
                     Role role, Error *error) {
    const char *key = role == ROLE_USER ? layout.prompt_column : layout.completion_column;
    const json_t *side = key                 ? RECORD_FIND(record, key)
                         : role == ROLE_USER ? RECORD_FIND(record, PROMPT_KEYS)
                                             : RECORD_FIND(record, COMPLETION_KEYS);
    bool is_solution = layout.poses_problems && role == ROLE_ASSISTANT;
    if (is_solution && !side && !key) return true;
    if (is_solution && json_is_number(side))
        side = json_own(arena, json_string(json_line(arena, side)));
    if (json_is_array(side)) return add_list(arena, messages, side, error);
    if (side) return add_message(arena, messages, role, with_input(arena, record, side), error);
    records_fail_missing(record, key ? key : role == ROLE_USER ? "messages" : "completion", error);
    return error_hint(error, "a conversation is a list under `messages` or `conversations`, or the "
                             "two texts that dataset.prompt_column and completion_column name");
}

// Answers within the prompt are not taught.
static bool add_pair(Arena *arena, Conversation *messages, json_t *record, TextLayout layout,
                     Error *error) {
    if (!add_side(arena, messages, record, layout, ROLE_USER, error)) return false;
    for (int i = 0; i < messages->count; i++)
        messages->items[i].is_context = true;
    return add_side(arena, messages, record, layout, ROLE_ASSISTANT, error);
}

static bool parse(Arena *arena, json_t *record, TextLayout layout, Conversation *messages,
                  Error *error) {
    if (is_given(json_object_get(record, "tools")))
        return fail(error, ERROR_DATA, "the record has `tools`, which kiln does not render");
    const json_t *list = RECORD_FIND(record, LIST_KEYS);
    const json_t *system = json_object_get(record, "system");
    if (json_string_length(system)) add_message(arena, messages, ROLE_SYSTEM, system, error);
    if (!list || layout.prompt_column || (layout.completion_column && !layout.poses_problems))
        add_pair(arena, messages, record, layout, error);
    else if (add_list(arena, messages, list, error) && layout.poses_problems && messages->count &&
             messages->items[messages->count - 1].role != ROLE_ASSISTANT)
        add_side(arena, messages, record, layout, ROLE_ASSISTANT, error);
    bool has_answer = false;
    for (int i = 0; i < messages->count; i++) {
        has_answer |= messages->items[i].role == ROLE_ASSISTANT && !messages->items[i].is_context;
        if (i && messages->items[i].role == ROLE_SYSTEM)
            fail(error, ERROR_DATA, "message %d is the system's, which must be first", i + 1);
    }
    if (!has_answer && !layout.poses_problems)
        fail(error, ERROR_DATA, "the assistant has no message to be taught");
    return !failed(error);
}

// Returns whether the file may have more.
static bool read_batch(Arena *arena, Records *records, const TextFile *file, TalkList *batch,
                       TextTally *tally, Error *error) {
    Error *problem = NEW(arena, Error);
    for (int64_t room = text_batch_bytes(); room > 0; room -= (int64_t)sizeof(Talk)) {
        json_t *record = text_next_record(records, file->layout, tally, error);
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
        if (file->layout.poses_problems) talk.record = json_line(arena, record);
        PUSH(arena, batch, talk);
    }
    return true;
}

bool talks_read(const TextFile *file, TalkSink *sink, void *context, TextTally *tally,
                Error *error) {
    const char *prompt = file->layout.prompt_column, *completion = file->layout.completion_column;
    const char *wanted[] = {
        LIST_KEYS, PROMPT_KEYS, COMPLETION_KEYS,      "system",
        "input",   "tools",     prompt ? prompt : "", completion ? completion : ""};
    Arena *arena = arena_new();
    StringList keys = {wanted, file->layout.poses_problems ? 0 : COUNT_OF(wanted)};
    Records *records = records_open(arena, file->path, keys, error);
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
