// Messages for the person at the terminal. The library reports; the program decides where to.
#pragma once

#include "core/base/common.h"

typedef enum { LOG_INFO, LOG_WARNING, LOG_PROGRESS } LogLevel;

// Receives one message without its line end. Calls never overlap.
typedef void LogSink(void *context, LogLevel level, const char *message);

// With no sink, which is how a program starts, messages are dropped.
void log_set_sink(LogSink *sink, void *context);
void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);
// How far some long work has got, as often as ten times a second; "" once it has ended.
void log_progress(const char *format, ...) PRINTF_LIKE(1);
