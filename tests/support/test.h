// Declares Check tests that register themselves. Each test runs in a process of its own, inside an
// empty temporary folder. `build/tests/unit WORD...` runs those whose file or name has a WORD.
#pragma once

#include "core/base/array.h"
#include "core/base/error.h"

#include <check.h>
#undef fail // an old macro of Check's, which would hide the function in error.h

// Fresh in each test.
extern Arena *test_arena;
extern Error *test_error;

void test_register(const TTest *test, int cases);

// Runs the body once per case, with the case's index in `_i`.
#define TEST_CASES(name, cases)                                      \
    static void name(int _i);                                        \
    __attribute__((constructor)) static void register_##name(void) { \
        static const TTest test = {#name, name, __FILE__, __LINE__}; \
        test_register(&test, cases);                                 \
    }                                                                \
    static void name(int _i __attribute__((unused)))

#define TEST_EACH(name, table) TEST_CASES(name, COUNT_OF(table))
#define TEST(name) TEST_CASES(name, 1)

// The call, which was given `test_error`, succeeds.
#define ASSERT_OK(call) ck_assert_msg(call, "%s failed: %s", #call, test_error->message)

// The call fails with that kind of error, and its message or hint contains `words`.
#define ASSERT_FAILS(call, kind, words)                     \
    do {                                                    \
        ck_assert_msg(!(call), "%s did not fail", #call);   \
        test_expect_error(kind, words, __FILE__, __LINE__); \
    } while (0)

// Checks `test_error` and clears it.
void test_expect_error(ErrorKind kind, const char *words, const char *file, int line);
// Writes a text file, making its folder.
void test_write(const char *path, const char *text);
