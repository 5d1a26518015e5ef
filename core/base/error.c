// Fills in errors.
#include "core/base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void append(char *buffer, size_t size, const char *text) {
    size_t used = strlen(buffer);
    size_t length = strnlen(text, size - used - 1);
    memcpy(buffer + used, text, length);
    buffer[used + length] = '\0';
}

static void copy_origin(Error *error, Origin origin) {
    if (!origin.source) return;
    append(error->file, sizeof error->file, origin.source->name);
    error->line = origin.line;
    error->column = origin.column;
    const char *text = origin.source->text;
    for (int line = 1; text && line < origin.line; line++) {
        text = strchr(text, '\n');
        if (text) text++;
    }
    if (!text) return;
    snprintf(error->excerpt, sizeof error->excerpt, "%.*s", (int)strcspn(text, "\r\n"), text);
}

bool fail_va(Error *error, ErrorKind kind, Origin origin, const char *format, va_list arguments) {
    if (failed(error)) return false;
    *error = (Error){.kind = kind};
    vsnprintf(error->message, sizeof error->message, format, arguments);
    copy_origin(error, origin);
    return false;
}

bool fail(Error *error, ErrorKind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_va(error, kind, (Origin){0}, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_at(Error *error, Origin origin, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_va(error, ERROR_CONFIG, origin, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_errno(Error *error, ErrorKind kind, const char *format, ...) {
    if (failed(error)) return false;
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    fail_va(error, kind, (Origin){0}, format, arguments);
    va_end(arguments);
    append(error->message, sizeof error->message, ": ");
    append(error->message, sizeof error->message, strerror(number));
    return false;
}

bool error_hint(Error *error, const char *format, ...) {
    if (error->hint[0]) return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->hint, sizeof error->hint, format, arguments);
    va_end(arguments);
    return false;
}

bool error_rehint(Error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->hint, sizeof error->hint, format, arguments);
    va_end(arguments);
    return false;
}

bool error_context(Error *error, const char *format, ...) {
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    append(message, sizeof message, ": ");
    append(message, sizeof message, error->message);
    memcpy(error->message, message, sizeof message);
    return false;
}
