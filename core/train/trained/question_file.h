// Reads questions in the forms of MMLU, ARC, HellaSwag and GSM8K. Failures are ERROR_DATA.
#pragma once

#include "core/base/str.h"

typedef struct {
    const char *text;
    bool is_opening;    // the choices continue it, rather than answer it
    StringList choices; // empty if the answer is a number
    double answer;      // or the index of the right choice
} Question;

typedef LIST(Question) QuestionList;

// The first `limit`, or all if that is 0. There is at least one, and all or none have choices.
bool questions_read(Arena *arena, const char *path, int64_t limit, QuestionList *questions,
                    Error *error);
// The number after the first `####`, else the last one in the text, without commas; NaN if none.
double final_number(const char *text);
