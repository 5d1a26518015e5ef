// The reward that a user's program gives. It runs once for each set of answers, which reach it only
// through its standard input.
#include "core/base/process.h"
#include "core/base/system.h"
#include "core/rl/reward.h"

#include <unistd.h>

enum { MOST_BYTES_FOR_AN_ANSWER = 1 << 16 };

typedef struct {
    const char *command;
    double timeout_sec;
} Command;

static const Field fields[] = {
    FIELD_STRING(Command, command, REQUIRED,
                 "for sh; reads a line {prompt, completion, answer, record} for each answer, and "
                 "prints a line for each: a number, or {reward}",
                 .reaches_outside = true),
    FIELD_FLOAT(Command, timeout_sec, 600, "seconds that it may take for a rollout", .above = 0,
                .nullable = true),
    {0},
};

static Text describe(Arena *arena, const Attempt *attempts, int64_t count) {
    Text lines = {arena};
    for (const Attempt *attempt = attempts; attempt < attempts + count; attempt++) {
        const Problem *problem = attempt->problem;
        const char *object =
            json_line(arena, json_own(arena, json_pack("{s:o, s:o, s:o}", "prompt",
                                                       json_from_text(problem->text), "completion",
                                                       json_from_text(attempt->text), "answer",
                                                       json_from_text(problem->answer))));
        text_printf(&lines, "%.*s, \"record\": %s}\n", (int)strlen(object) - 1, object,
                    problem->record);
    }
    return lines;
}

// What it has printed; NULL on failure.
static char *run(Arena *arena, const Command *self, const Attempt *attempts, int64_t count,
                 Error *error) {
    Text lines = describe(arena, attempts, count);
    int input = descriptor_in_memory(arena, lines.data, lines.length, error);
    int output = descriptor_in_memory(arena, "", 0, error);
    const char *arguments[] = {"/bin/sh", "-c", self->command, NULL};
    Process *process = failed(error) ? NULL : process_start(arena, arguments, input, output, error);
    off_t size = 0;
    bool has_ended = false;
    for (double began = system_seconds(); !has_ended && !failed(error);) {
        has_ended = process_wait(process, 0.05);
        if ((size = lseek(output, 0, SEEK_CUR)) > count * MOST_BYTES_FOR_AN_ANSWER)
            fail(error, ERROR_DATA, "printed more than %s for each answer",
                 bytes_text(MOST_BYTES_FOR_AN_ANSWER).text);
        if (!has_ended && system_check_stop("the reward", error) && self->timeout_sec &&
            system_seconds() - began > self->timeout_sec)
            fail(error, ERROR_DATA, "has not ended within its timeout_sec of %g s",
                 self->timeout_sec);
    }
    if (!failed(error) && !process_succeeded(process))
        fail(error, ERROR_DATA, "%s", process_fate(process).text);
    if (failed(error)) return NULL;
    char *printed = arena_alloc(arena, (size_t)size + 1);
    if (pread(output, printed, (size_t)size, 0) < 0) fail_errno(error, ERROR_RUN, "cannot be read");
    return printed;
}

static bool parse(Arena *arena, char *printed, int64_t count, double *scores, Error *error) {
    int64_t lines = 0;
    for (char *rest, *line = strtok_r(printed, "\r\n", &rest); line;
         line = strtok_r(NULL, "\r\n", &rest), lines++) {
        json_t *value =
            json_own(arena, json_loads(line, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL));
        if (json_is_object(value)) value = json_object_get(value, "reward");
        if (!json_is_number(value) && !json_is_boolean(value)) {
            fail(error, ERROR_DATA, "line %lld of what it printed is no finite number: %.60s",
                 (long long)lines + 1, line);
            return error_hint(error, "print a number or {\"reward\": number} for each answer, and "
                                     "all else to standard error");
        }
        if (lines < count) scores[lines] = json_is_true(value) ? 1 : json_number_value(value);
    }
    return lines == count || fail(error, ERROR_DATA, "printed %lld rewards for %lld answers",
                                  (long long)lines, (long long)count);
}

static bool score_all(const Instance *instance, const Attempt *attempts, int64_t count,
                      double *scores, Error *error) {
    Arena *arena = arena_new();
    char *printed = run(arena, instance->self, attempts, count, error);
    if (printed) parse(arena, printed, count, scores, error);
    arena_free(arena);
    return !failed(error) || error_context(error, "%s.command", instance->path);
}

const RewardType command_reward = {
    COMPONENT("command", Command, fields, "the number that a program of your own prints"),
    .score_all = score_all,
};
