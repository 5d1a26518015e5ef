// Hands messages to the program's sink, one at a time.
#include "core/base/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LogSink *current_sink;
static void *sink_context;

void log_set_sink(LogSink *sink, void *context) {
    pthread_mutex_lock(&lock);
    current_sink = sink;
    sink_context = context;
    pthread_mutex_unlock(&lock);
}

static void deliver(LogLevel level, const char *format, va_list arguments) {
    char message[4096];
    vsnprintf(message, sizeof message, format, arguments);
    pthread_mutex_lock(&lock);
    if (current_sink) current_sink(sink_context, level, message);
    pthread_mutex_unlock(&lock);
}

void log_info(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    deliver(LOG_INFO, format, arguments);
    va_end(arguments);
}

void log_warning(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    deliver(LOG_WARNING, format, arguments);
    va_end(arguments);
}

void log_progress(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    deliver(LOG_PROGRESS, format, arguments);
    va_end(arguments);
}
