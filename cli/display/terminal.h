// The standard error stream: messages, errors and one live line below them.
#pragma once

#include "core/base/str.h"

// Takes the library's log until the arena is freed.
void terminal_open(Arena *arena);
// From now on, also appends all that is said to a file, starting with what has been said so far.
// The first file stays.
void terminal_copy_to(const char *path);
// Adds a line to that file alone.
void terminal_record(const char *line);
void terminal_error(const Error *error);
// While it is quiet, only warnings and errors are shown. The file still gets all.
void terminal_set_quiet(bool quiet);
// While it is mute, no warning is shown either. One that comes then is not shown later.
void terminal_set_mute(bool mute);
// For a forked process: forgets the file and what has been said, and puts `label` before warnings
// and errors.
void terminal_restart(const char *label);

// The columns of a live line; 0 if the stream is no terminal, and has none.
int terminal_width(void);
// For a stream that is passed on to a terminal of that width, or with 0 to none.
void terminal_assume_width(int columns);
// Replaces the live line; "" removes it.
void terminal_show(const char *line);

// Whether the locale is one of UTF-8.
bool terminal_is_unicode(void);
// With `?` in place of each control character but the `allowed`, so that it cannot drive a
// terminal.
const char *terminal_safe(Arena *arena, const char *text, const char *allowed);
// Whether the text starts with one of U+0080 to U+009F.
bool is_high_control(const char *text);
