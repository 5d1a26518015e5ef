// Prints a language model's text as it comes, or many texts at the end.
#include "cli/generate_text.h"

#include "cli/output.h"
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/formats/records.h"
#include "core/train/trained/writer.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// A conversation's length is not known beforehand. The cache takes memory only as it fills.
enum { LONGEST_CONVERSATION = 8192, MOST_TEXTS = 1000000 };

// NULL for the standard output.
static const char *output_path(const Invocation *call) {
    const char *output = option_value(call, "output");
    return output && !is_standard_stream(output) ? path_expand(call->arena, output) : NULL;
}

static void print_now(void *context, Bytes text) {
    fwrite(text.data, 1, text.size, stdout);
    fflush(stdout);
}

// The oldest exchanges are forgotten once the model could not see them all, with room to answer.
static const Rendered *render_latest(Writer *writer, Conversation *conversation, Error *error) {
    int64_t context = decoder_context(writer->decoder);
    int64_t room =
        context - min_i64(writer->task->settings->generation.max_new_tokens, context / 4);
    int first = conversation->items[0].role == ROLE_SYSTEM;
    for (;; conversation->count -= 2) {
        const Rendered *rendered = chat_render(writer->renderer, *conversation, true, error);
        if (!rendered || rendered->tokens.count <= room || conversation->count == first + 1)
            return rendered;
        log_info("the oldest exchange no longer fits, and is forgotten");
        memmove(&conversation->items[first], &conversation->items[first + 2],
                (size_t)(conversation->count - first - 2) * sizeof(Message));
    }
}

static bool answer(Writer *writer, Conversation *conversation, const char *line, uint64_t turn,
                   Error *error) {
    Arena *arena = writer->arena;
    Completion completion = {.number = turn};
    if (!writer_prompt(writer, NULL, line, &completion.prompt, error)) return false;
    PUSH(arena, conversation, (Message){ROLE_USER, bytes_of_text(line)});
    const Rendered *rendered = render_latest(writer, conversation, error);
    if (!rendered) return false;
    completion.prompt = rendered->tokens;
    if (!writer_complete(writer, arena, &completion, 1, error)) return false;
    puts("");
    fflush(stdout);
    if (!completion.has_stopped) log_info("cut off at generation.max_new_tokens");
    PUSH(arena, conversation,
         (Message){ROLE_ASSISTANT,
                   {(const uint8_t *)text_string(&completion.text), completion.text.length}});
    return true;
}

// A line that the tokenizer refuses need not end a conversation at a terminal.
static bool converse(const Invocation *call, const Trained *trained, Writer *writer, Error *error) {
    if (!refuse_options(call, (const char *[]){"count", "output", "json", NULL},
                        "this is a conversation, without --prompt", error))
        return false;
    const char *system = option_value(call, "system");
    Conversation conversation = {0};
    if (system) PUSH(call->arena, &conversation, (Message){ROLE_SYSTEM, bytes_of_text(system)});
    if (!writer_prompt(writer, system, "", &(TokenList){0}, error) ||
        !writer_start(writer, trained->device, (DecoderOptions){1, LONGEST_CONVERSATION}, error))
        return false;
    writer->show = print_now;
    bool is_terminal = isatty(STDIN_FILENO);
    if (is_terminal) log_info("each line is a message; /exit or Ctrl-D ends the conversation");
    char *line = NULL;
    size_t capacity = 0;
    for (uint64_t turn = 0; !failed(error); turn++) {
        if (is_terminal) fputs("> ", stderr);
        if (getline(&line, &capacity, stdin) < 0) break;
        const char *message = str_copy_n(call->arena, line, strcspn(line, "\r\n"));
        if (str_equal(message, "/exit") || str_equal(message, "/quit")) break;
        if (!*message || answer(writer, &conversation, message, turn, error)) continue;
        if (!is_terminal || error->kind != ERROR_DATA) break;
        log_warning("%s", error->message);
        *error = (Error){0};
    }
    free(line);
    return !failed(error);
}

static void read_lines(Arena *arena, const char *path, StringList *prompts, Error *error) {
    Bytes file;
    if (!input_read(arena, path, &file, error)) return;
    char *rest = (char *)file.data;
    if (str_starts_with(rest, "\xef\xbb\xbf")) rest += 3;
    for (const char *line; (line = strsep(&rest, "\r\n"));)
        if (*line) PUSH(arena, prompts, line);
}

static void read_records(Arena *arena, const char *path, StringList *prompts, Error *error) {
    const char *keys[] = {"prompt", "question", NULL};
    Records *records = records_open(arena, path, (StringList){keys, COUNT_OF(keys) - 1}, error);
    for (json_t *record; records && !failed(error) && (record = records_next(records, error));) {
        const json_t *prompt = record_find(record, keys);
        if (json_is_string(prompt)) {
            PUSH(arena, prompts, str_copy(arena, json_string_value(prompt)));
            continue;
        }
        if (prompt) fail(error, ERROR_DATA, "the prompt is no text");
        records_fail_missing(record, "prompt", error);
        records_blame(records, error);
    }
}

static StringList read_prompts(const Invocation *call, Error *error) {
    StringList typed = option_values(call, "prompt"), prompts = {0};
    for (int i = 0; i < typed.count; i++)
        PUSH(call->arena, &prompts, typed.items[i]);
    if (option_given(call, "prompts")) {
        const char *path = path_expand(call->arena, option_value(call, "prompts"));
        (!is_standard_stream(path) && path_is_file(path) && records_detect(path)
             ? read_records
             : read_lines)(call->arena, path, &prompts, error);
        if (prompts.count == typed.count)
            fail(error, ERROR_DATA, "%s has no prompts", input_title(path));
    }
    if (!prompts.count) PUSH(call->arena, &prompts, "");
    return prompts;
}

static json_t *completion_to_json(const Completion *completion, const char *prompt) {
    json_t *tokens = json_array();
    for (int i = 0; i < completion->tokens.count; i++)
        json_array_append_new(tokens, json_integer(completion->tokens.items[i]));
    return json_pack("{s:s, s:s%, s:o, s:s}", "prompt", prompt, "text",
                     text_string(&completion->text), completion->text.length, "tokens", tokens,
                     "finish_reason", completion->has_stopped ? "stop" : "length");
}

static bool report(const Invocation *call, StringList prompts, const Completion *completions,
                   int64_t each, Error *error) {
    const char *output = output_path(call);
    bool is_json = option_given(call, "json") || (output && str_ends_with(output, ".jsonl"));
    Text all = {.arena = call->arena};
    for (int64_t i = 0; i < prompts.count * each; i++) {
        const char *prompt = prompts.items[i / each];
        if (is_json) {
            text_append(&all, json_line(call->arena,
                                        json_own(call->arena,
                                                 completion_to_json(&completions[i], prompt))));
        } else {
            text_printf(&all, "%s%s", i ? "---\n" : "", option_given(call, "chat") ? "" : prompt);
            text_append_n(&all, text_string(&completions[i].text), completions[i].text.length);
        }
        text_append(&all, "\n");
    }
    if (output) return file_write(output, all.data, all.length, error);
    print_now(NULL, (Bytes){(const uint8_t *)all.data, all.length});
    return true;
}

static bool complete_all(const Invocation *call, const Trained *trained, Writer *writer,
                         int64_t each, Error *error) {
    StringList prompts = read_prompts(call, error);
    int64_t count = prompts.count * each, tokens = 0;
    if (count > MOST_TEXTS)
        return fail(error, ERROR_CONFIG, "that is more than %d texts", MOST_TEXTS);
    Completion *completions = NEW_ARRAY(call->arena, Completion, count);
    DecoderOptions options = {min_i64(count, trained->batch_size)};
    for (int64_t i = 0; i < count && !failed(error); i++) {
        completions[i] =
            (Completion){i % each ? completions[i - 1].prompt : (TokenList){0}, (uint64_t)i};
        if (i % each == 0)
            writer_prompt(writer, option_value(call, "system"), prompts.items[i / each],
                          &completions[i].prompt, error);
        options.longest = max_i64(options.longest, completions[i].prompt.count);
    }
    if (failed(error) || !writer_start(writer, trained->device, options, error)) return false;
    bool streams = count == 1 && !output_path(call) && !option_given(call, "json");
    if (streams) writer->show = print_now;
    if (streams && !writer->format) print_now(NULL, bytes_of_text(prompts.items[0]));
    double began = system_seconds();
    if (!writer_complete(writer, call->arena, completions, count, error)) return false;
    double seconds = system_seconds() - began;
    if (streams) print_now(NULL, bytes_of_text("\n"));
    if (!streams && !report(call, prompts, completions, each, error)) return false;
    for (int64_t i = 0; i < count; i++)
        tokens += completions[i].tokens.count;
    log_info("%lld tokens in %.3f s, %.1f a second", (long long)tokens, seconds,
             (double)tokens / seconds);
    return true;
}

// Before the texts are made, since that may take long.
static bool prepare_destination(const Invocation *call, const Trained *trained, Error *error) {
    const char *path = output_path(call);
    if (!path) return true;
    const char *dot = strrchr(path_name(path), '.');
    if (!path_is_folder(path) && *path_name(path) &&
        (!dot || str_equal(dot, ".jsonl") || str_equal(dot, ".txt") || str_equal(dot, ".md")))
        return output_prepare(call, run_inputs(trained), path, error);
    fail(error, ERROR_CONFIG, "%s names no file for texts", path);
    return error_hint(error, "end it in .txt or .jsonl");
}

bool generate_text(const Invocation *call, const Trained *trained, int64_t count, Error *error) {
    bool chats = option_given(call, "chat");
    if (option_given(call, "system") && !chats)
        return fail(error, ERROR_CONFIG, "--system would do nothing without --chat");
    if (!prepare_destination(call, trained, error)) return false;
    Writer *writer = writer_new(call->arena, trained->task, chats, error);
    if (!writer) return false;
    if (!chats && chat_format_exists(writer->tokenizer))
        log_info("the prompt is continued as plain text; with --chat, the model answers it");
    return chats && !option_given(call, "prompt") && !option_given(call, "prompts")
               ? converse(call, trained, writer, error)
               : complete_all(call, trained, writer, count, error);
}
