#include "core/train/trained/question_file.h"
#include "tests/support/test.h"

#include <math.h>

static const struct {
    const char *text;
    double number;
} answers[] = {
    {"3 + 4 = 7\n#### 1,207 and 5", 1207},
    {"so it is $18.50.", 18.5},
    {"#### -3", -3},
    {"then 16-3", 3},
    {"1, 2, 30", 30},
};

TEST_EACH(an_answer_is_the_marked_number_or_the_last, answers) {
    ck_assert_double_eq(final_number(answers[_i].text), answers[_i].number);
    ck_assert(isnan(final_number("7 #### none")));
}

TEST(choices_come_in_the_forms_of_mmlu_arc_and_hellaswag) {
    test_write(
        "q",
        "{\"question\": \"q\", \"choices\": [\"x\", \"y\"], \"answer\": 1}\n"
        "{\"question\": \"q\", \"choices\": [\"x\", \"y\"], \"answer\": \"B\"}\n"
        "{\"question\": \"q\", \"choices\": {\"text\": [\"x\", \"y\"], \"label\": [\"1\", \"2\"]},"
        " \"answerKey\": \"2\"}\n"
        "{\"ctx\": \"q\", \"endings\": [\"x\", \"y\"], \"label\": \"1\"}\n"
        "{\"question\": \"q\", \"choices\": [\"x\", \"y\"], \"answer\": \"C\"}\n");
    QuestionList questions;
    ASSERT_OK(questions_read(test_arena, "q", 4, &questions, test_error));
    ck_assert_int_eq(questions.count, 4);
    for (int i = 0; i < questions.count; i++) {
        ck_assert_str_eq(questions.items[i].choices.items[(int)questions.items[i].answer], "y");
        ck_assert_int_eq(questions.items[i].is_opening, i == 3);
    }
    ASSERT_FAILS(questions_read(test_arena, "q", 0, &questions, test_error), ERROR_DATA,
                 "line 5: the answer \"C\" names none");
}

static const char *const not_numbers[] = {"1/2", "Apollo 11", "#### 3 or 4", "#### "};

TEST_EACH(an_answer_that_only_holds_a_number_is_refused, not_numbers) {
    test_write("q", str_format(test_arena,
                               "{\"question\": \"q\", \"answer\": \"so 2\\n#### -1,000\"}\n"
                               "{\"question\": \"q\", \"answer\": \"%s\"}\n",
                               not_numbers[_i]));
    ASSERT_FAILS(questions_read(test_arena, "q", 0, &(QuestionList){0}, test_error), ERROR_DATA,
                 "line 2: there are no choices, and the answer is no number");
}
