// Errors that say where, what, and what to do.
//
// A function that can fail takes `Error *error` last and returns false or NULL after filling it.
// An Error owns its text, so it outlives every arena. The first failure stands: later ones, which
// are usually its consequences, are ignored.
#pragma once

#include "core/base/common.h"

#include <stdarg.h>

// The values are the process's exit codes.
typedef enum {
    ERROR_NONE = 0,
    ERROR_RUN = 1,      // the run failed
    ERROR_CONFIG = 2,   // bad usage or config, a shape that does not fit included
    ERROR_DATA = 3,     // bad or missing data or checkpoint
    ERROR_STOPPED = 75, // a signal ended the work before there was a run to save
} ErrorKind;

// A text that a user wrote: a file, or one override on the command line.
typedef struct {
    const char *name;
    const char *text;
} Source;

// A place in a source. Lines and columns count from 1; line 0 is a source without lines, such as
// an override. A zeroed Origin is nowhere.
typedef struct {
    const Source *source;
    int line, column;
} Origin;

typedef struct {
    ErrorKind kind;
    char message[2048]; // lower case, no full stop
    char hint[1024];    // what to do; may be empty
    char file[512];     // the origin, copied; may be empty
    char excerpt[256];  // the origin's line of text
    int line, column;
} Error;

// All of these return false, so that `return fail(...)` ends a function.
bool fail(Error *error, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);
// A config error at a place in a source.
bool fail_at(Error *error, Origin origin, const char *format, ...) PRINTF_LIKE(3);
// Appends the description of `errno`.
bool fail_errno(Error *error, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);
bool fail_va(Error *error, ErrorKind kind, Origin origin, const char *format, va_list arguments);
// Says what to do about the error, unless it has a hint already.
bool error_hint(Error *error, const char *format, ...) PRINTF_LIKE(2);
// The same, in place of any that it has: for a caller that knows better.
bool error_rehint(Error *error, const char *format, ...) PRINTF_LIKE(2);
// Puts "CONTEXT: " before the message.
bool error_context(Error *error, const char *format, ...) PRINTF_LIKE(2);

static inline bool failed(const Error *error) {
    return error->kind != ERROR_NONE;
}
