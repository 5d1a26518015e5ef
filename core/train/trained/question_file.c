// Tells a question's parts by their keys.
#include "core/train/trained/question_file.h"

#include "core/formats/records.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

double final_number(const char *text) {
    const char *mark = strstr(text, "####");
    double last = NAN;
    for (const char *at = mark ? mark : text; *(at += strcspn(at, "0123456789"));) {
        char digits[64] = "";
        size_t length = 0;
        if (at > text && at[-1] == '-' && (at == text + 1 || !isalnum((unsigned char)at[-2])))
            digits[length++] = '-';
        for (; isdigit((unsigned char)*at) ||
               (*at && strchr(",.", *at) && isdigit((unsigned char)at[1]));
             at++)
            if (*at != ',' && length + 1 < sizeof digits) digits[length++] = *at;
        last = strtod(digits, NULL);
        if (mark) break;
    }
    return last;
}

#define TEXT_KEYS "question", "ctx"
#define CHOICE_KEYS "choices", "endings", "options"
#define ANSWER_KEYS "answer", "answerKey", "label"

// The number in `1/2` or `Apollo 11` is not the answer. NaN if there is none.
static double number_of(const json_t *answer) {
    const char *text = json_string_value(answer);
    if (!text) return json_is_number(answer) ? json_number_value(answer) : NAN;
    const char *mark = strstr(text, "####"), *rest = mark ? mark : text;
    rest += strspn(rest, "# $-");
    rest += strspn(rest, "0123456789,.");
    return rest[strspn(rest, " %\r\n")] ? NAN : final_number(text);
}

// An answer is an index, one of the labels, a choice's own text, or a letter.
static double index_of(Arena *arena, const json_t *answer, StringList choices,
                       const json_t *labels) {
    const char *text = json_string_value(answer);
    if (!text) return json_is_number(answer) ? json_number_value(answer) : -1;
    StringList names;
    if (json_to_strings(arena, labels, &names)) return strings_index(names, text);
    if (strings_contain(choices, text)) return strings_index(choices, text);
    if (strlen(text) != 1) return -1;
    return isdigit((unsigned char)*text) ? *text - '0' : toupper((unsigned char)*text) - 'A';
}

static bool parse(Arena *arena, json_t *record, Question *question, Error *error) {
    const char *text = json_string_value(RECORD_FIND(record, TEXT_KEYS));
    const json_t *choices = RECORD_FIND(record, CHOICE_KEYS),
                 *answer = RECORD_FIND(record, ANSWER_KEYS);
    if (!text || !answer) return records_fail_missing(record, text ? "answer" : "question", error);
    *question = (Question){str_copy(arena, text), !RECORD_FIND(record, "question")};
    if (!choices) {
        question->answer = number_of(answer);
        return !isnan(question->answer) ||
               fail(error, ERROR_DATA,
                    "there are no choices, and the answer is no number, alone or after ####");
    }
    if (!json_to_strings(arena,
                         json_is_object(choices) ? json_object_get(choices, "text") : choices,
                         &question->choices) ||
        question->choices.count < 2)
        return fail(error, ERROR_DATA, "the choices are no list of two or more texts");
    double index = question->answer =
        index_of(arena, answer, question->choices, json_object_get(choices, "label"));
    return (index >= 0 && index < question->choices.count && index == floor(index)) ||
           fail(error, ERROR_DATA, "the answer %s names none of the %d choices",
                json_line(arena, answer), question->choices.count);
}

bool questions_read(Arena *arena, const char *path, int64_t limit, QuestionList *questions,
                    Error *error) {
    const char *keys[] = {TEXT_KEYS, CHOICE_KEYS, ANSWER_KEYS};
    Records *records = records_open(arena, path, (StringList){keys, COUNT_OF(keys)}, error);
    *questions = (QuestionList){0};
    for (json_t *record; records && (!limit || questions->count < limit) &&
                         (record = records_next(records, error));) {
        Question question = {0};
        if (parse(arena, record, &question, error) && questions->count &&
            !question.choices.count != !questions->items[0].choices.count)
            fail(error, ERROR_DATA, "some questions have choices, and some do not");
        if (failed(error)) return records_blame(records, error);
        PUSH(arena, questions, question);
    }
    return (questions->count || fail(error, ERROR_DATA, "%s has no questions", path)) &&
           !failed(error);
}
