// Turns signals into a request to stop, or into an error.
#include "cli/processes/signals.h"

#include "cli/display/terminal.h"
#include "core/base/file.h"
#include "core/base/system.h"
#include "core/plugin/library.h"

#include <pthread.h>
#include <unistd.h>

static const int stopping_signals[] = {SIGINT, SIGTERM, SIGUSR1, SIGHUP};
static volatile sig_atomic_t stop, interrupted;
static void (*volatile last_words)(void);

static sigset_t stopping_set(void) {
    sigset_t set;
    sigemptyset(&set);
    for (int i = 0; i < COUNT_OF(stopping_signals); i++)
        sigaddset(&set, stopping_signals[i]);
    return set;
}

static void handle(int number) {
    if (number == SIGINT && interrupted++) _exit(128 + SIGINT);
    stop = 1;
}

const volatile sig_atomic_t *signals_request_stop(void) {
    struct sigaction action = {
        .sa_handler = handle, .sa_mask = stopping_set(), .sa_flags = SA_RESTART};
    for (int i = 0; i < COUNT_OF(stopping_signals); i++) {
        struct sigaction before;
        sigaction(stopping_signals[i], NULL, &before);
        bool under_nohup = stopping_signals[i] == SIGHUP && before.sa_handler == SIG_IGN;
        if (!under_nohup) sigaction(stopping_signals[i], &action, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    system_stop_on(&stop);
    return &stop;
}

static void clean_up_and_end(int number) {
    last_words();
    signal(number, SIG_DFL);
    raise(number);
}

void signals_end_after(void (*clean_up)(void)) {
    last_words = clean_up;
    struct sigaction action = {.sa_handler = clean_up_and_end, .sa_mask = stopping_set()};
    for (int i = 0; i < COUNT_OF(stopping_signals); i++) {
        struct sigaction before;
        sigaction(stopping_signals[i], NULL, &before);
        if (before.sa_handler != SIG_IGN) sigaction(stopping_signals[i], &action, NULL);
    }
}

// The fault is that of a read, so the thread is not within malloc.
static void explain_fault(int number, siginfo_t *fault, void *context) {
    Error error = {0};
    if (fault->si_code > 0 && file_absorb_fault(fault->si_addr, &error)) return;
    if (failed(&error)) {
        if (last_words) last_words();
        terminal_error(&error);
        _exit((int)error.kind);
    }
    signal(number, SIG_DFL);
    raise(number);
}

void signals_explain_files(void) {
    signal(SIGXFSZ, SIG_IGN);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = explain_fault, .sa_flags = SA_SIGINFO},
              NULL);
}

static struct sigaction before_crashes[NSIG];

static void say(const char *text) {
    if (write(STDERR_FILENO, text, strlen(text)) < 0) return;
}

// The heap may be damaged, so it only writes. A fault comes again when it returns, for a
// sanitizer's handler or a core file.
static void explain_crash(int number, siginfo_t *cause, void *context) {
    sigaction(number, &before_crashes[number], NULL);
    if (cause->si_code <= 0) { // it was sent
        raise(number);
        return;
    }
    const char *plugins = library_names();
    say("\nerror: kiln crashed, at ");
    say(number == SIGSEGV  ? "a bad address or a full stack"
        : number == SIGFPE ? "a division by zero"
                           : "an illegal instruction");
    if (plugins) {
        say(", most likely by a fault in the plugin ");
        say(plugins);
        say("\n  hint: mend it; a run goes on from its last checkpoint with --resume "
            "plugins=[FILE]\n");
    } else {
        say("\n  hint: that is kiln's own fault; a run goes on from its last checkpoint with "
            "--resume\n");
    }
}

void signals_explain_crashes(void) {
    static const int crashes[] = {SIGSEGV, SIGFPE, SIGILL};
    static char spare[1 << 16]; // for when the stack itself has overflowed
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
    struct sigaction action = {.sa_sigaction = explain_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (int i = 0; i < COUNT_OF(crashes); i++)
        sigaction(crashes[i], &action, &before_crashes[crashes[i]]);
}

void signals_hold(void) {
    sigset_t set = stopping_set();
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

void signals_release(void) {
    sigset_t set = stopping_set();
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}
