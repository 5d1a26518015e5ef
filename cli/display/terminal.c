// Writes messages and errors to the standard error stream, and copies them to a run's log.
#include "cli/display/terminal.h"

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/secrets.h"
#include "core/base/system.h"
#include "core/net/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define RED "\033[1;31m"
#define YELLOW "\033[1;33m"
#define PLAIN "\033[0m"
#define CLEAR_LINE "\r\033[K"

enum { REMEMBERED_WARNINGS = 64, SECONDS_BETWEEN_LINES = 5 };

static struct {
    pthread_mutex_t lock; // loaders log from their own threads
    bool is_live, has_color, is_quiet, is_mute;
    int assumed_width;
    const char *label;
    char live_line[512];
    Text backlog; // until there is a file
    int file;
    uint64_t warnings[REMEMBERED_WARNINGS]; // hashes of the latest, in a ring
    unsigned warning_count;
    double progress_told_at; // 0 while no work is in progress
} terminal = {PTHREAD_MUTEX_INITIALIZER, .label = "", .file = -1};

// A terminal that has gone away must not end the run, so failures are ignored.
static void put(const char *text) {
    descriptor_write(STDERR_FILENO, text, strlen(text));
}

static void record(const char *text) {
    if (terminal.file >= 0)
        descriptor_write(terminal.file, text, strlen(text));
    else
        text_append(&terminal.backlog, text);
}

bool is_high_control(const char *text) {
    return (unsigned char)text[0] == 0xC2 && ((unsigned char)text[1] & 0xE0) == 0x80;
}

const char *terminal_safe(Arena *arena, const char *text, const char *allowed) {
    char *safe = str_copy(arena, text), *end = safe;
    for (const char *c = text; *c; c++) {
        bool is_low = ((unsigned char)*c < ' ' || *c == '\177') && !strchr(allowed, *c);
        *end++ = *(is_low || is_high_control(c) ? "?" : c);
        c += is_high_control(c);
    }
    *end = '\0';
    return safe;
}

// From the name, since that locale need not be installed here for the terminal to follow it.
bool terminal_is_unicode(void) {
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (int i = 0; i < COUNT_OF(variables); i++) {
        const char *locale = getenv(variables[i]);
        if (locale && *locale) return strcasestr(locale, "UTF-8") || strcasestr(locale, "UTF8");
    }
    return false;
}

// Messages quote users' files, whose control characters must not drive the terminal, and whose
// URLs may hold credentials.
static void say(const char *color, const char *label, const char *message) {
    Arena *arena = arena_new();
    message = secrets_omit(arena, remote_restore_urls(arena, message));
    const char *text = str_format(arena, "%s\n", terminal_safe(arena, message, "\n\t"));
    bool is_trouble = *label, colored = terminal.has_color && is_trouble;
    pthread_mutex_lock(&terminal.lock);
    if (is_trouble || !terminal.is_quiet)
        put(str_format(arena, "%s%s%s%s%s%s%s", terminal.live_line[0] ? CLEAR_LINE : "",
                       colored ? color : "", label, colored ? PLAIN : "",
                       is_trouble ? terminal.label : "", text, terminal.live_line));
    record(str_format(arena, "%s%s", label, text));
    pthread_mutex_unlock(&terminal.lock);
    arena_free(arena);
}

// A command may compose its config, or compile its step, several times over.
static bool is_new_warning(const char *message) {
    uint64_t hash = str_hash(message);
    for (int i = 0; i < REMEMBERED_WARNINGS; i++)
        if (terminal.warnings[i] == hash) return false;
    terminal.warnings[terminal.warning_count++ % REMEMBERED_WARNINGS] = hash;
    return true;
}

// A pipe gets a line now and then.
static void show_progress(const char *message) {
    double now = *message ? system_seconds() : 0;
    bool is_due =
        terminal.progress_told_at && now >= terminal.progress_told_at + SECONDS_BETWEEN_LINES;
    if (is_due || !terminal.progress_told_at || !*message) terminal.progress_told_at = now;
    if (terminal.is_live)
        terminal_show(message);
    else if (is_due)
        say(NULL, "", message);
}

static void sink(void *context, LogLevel level, const char *message) {
    if (level == LOG_PROGRESS)
        show_progress(message);
    else if (level == LOG_INFO)
        say(NULL, "", message);
    else if (is_new_warning(message) && !terminal.is_mute)
        say(YELLOW, "warning: ", message);
}

static void release(void *unused) {
    log_set_sink(NULL, NULL);
    if (terminal.file >= 0) close(terminal.file);
    arena_free(terminal.backlog.arena);
}

static void set_live(bool is_live) {
    const char *no_color = getenv("NO_COLOR");
    terminal.is_live = is_live;
    terminal.has_color = is_live && !(no_color && no_color[0]);
}

void terminal_assume_width(int columns) {
    terminal.assumed_width = columns;
    set_live(columns > 0);
}

// A file would take a closed stream's number, and get what is printed. Writes to these still fail.
static void occupy_closed_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
}

void terminal_open(Arena *arena) {
    occupy_closed_streams();
    const char *kind = getenv("TERM");
    set_live(isatty(STDERR_FILENO) && !(kind && str_equal(kind, "dumb")));
    terminal.backlog.arena = arena_new();
    log_set_sink(sink, NULL);
    arena_defer(arena, release, NULL);
}

void terminal_set_quiet(bool quiet) {
    terminal.is_quiet = quiet;
}

void terminal_set_mute(bool mute) {
    terminal.is_mute = mute;
}

void terminal_restart(const char *label) {
    if (terminal.file >= 0) close(terminal.file);
    terminal.file = -1;
    terminal.label = label;
    terminal.backlog = (Text){.arena = terminal.backlog.arena};
    terminal.is_live &= !terminal.is_quiet;
}

void terminal_copy_to(const char *path) {
    if (terminal.file >= 0) return;
    pthread_mutex_lock(&terminal.lock);
    terminal.file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);
    bool opened = terminal.file >= 0;
    if (opened) record(text_string(&terminal.backlog));
    pthread_mutex_unlock(&terminal.lock);
    if (!opened) log_warning("cannot write %s", path);
}

void terminal_record(const char *line) {
    pthread_mutex_lock(&terminal.lock);
    record(line);
    record("\n");
    pthread_mutex_unlock(&terminal.lock);
}

// Columns count characters, not bytes.
static void append_excerpt(Text *text, const Error *error) {
    int margin = snprintf(NULL, 0, "%4d", error->line);
    text_printf(text, "\n%4d | %s\n%*s | ", error->line, error->excerpt, margin, "");
    int column = 1;
    for (const char *c = error->excerpt; *c && column < error->column; c++) {
        if ((*c & 0xC0) == 0x80) continue;
        text_append(text, *c == '\t' ? "\t" : " ");
        column++;
    }
    text_printf(text, "^%s%s", error->hint[0] ? " " : "", error->hint);
}

// For a failure of the system's that its caller had no advice on.
static const char *usual_hint(const Error *error) {
    static const struct {
        int number;
        const char *hint;
    } hints[] = {
        {ENOSPC, "free some space, or write to another disk"},
        {EDQUOT, "free some of your quota, or write to another disk"},
        {EFBIG, "raise `ulimit -f`, or write to another disk"},
        {EROFS, "write to another folder"},
        {EMFILE, "raise `ulimit -n`"},
        {EAGAIN, "raise `ulimit -u` or the container's limit on processes"},
    };
    for (int i = 0; i < COUNT_OF(hints); i++)
        if (str_ends_with(error->message, strerror(hints[i].number))) return hints[i].hint;
    return "";
}

void terminal_error(const Error *error) {
    Text text = {.arena = arena_new()};
    if (error->file[0] && error->line)
        text_printf(&text, "%s:%d: ", error->file, error->line);
    else if (error->file[0])
        text_printf(&text, "%s: ", error->file);
    text_append(&text, error->message);
    const char *hint = error->hint[0] ? error->hint : usual_hint(error);
    if (error->line && error->excerpt[0])
        append_excerpt(&text, error);
    else if (hint[0])
        text_printf(&text, "\n  hint: %s", hint);
    terminal_show("");
    say(RED, "error: ", text_string(&text));
    arena_free(text.arena);
}

int terminal_width(void) {
    if (!terminal.is_live) return 0;
    if (terminal.assumed_width) return terminal.assumed_width;
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

void terminal_show(const char *line) {
    pthread_mutex_lock(&terminal.lock);
    if (line[0] || terminal.live_line[0]) {
        char output[sizeof terminal.live_line + 8];
        snprintf(terminal.live_line, sizeof terminal.live_line, "%s", line);
        snprintf(output, sizeof output, "\r%s\033[K", terminal.live_line);
        put(output);
    }
    pthread_mutex_unlock(&terminal.lock);
}
