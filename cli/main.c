// The program: runs one command, and turns its result into an exit code.
#include "backends/cpu/cpu.h"
#include "backends/cuda/cuda.h"
#include "cli/completion.h"
#include "cli/display/terminal.h"
#include "cli/processes/signals.h"
#include "cli/urls.h"
#include "core/base/system.h"
#include "core/plugin/plugins.h"
#include "core/registry/unknown.h"

#include <stdio.h>

static bool dispatch(Invocation *call, Registry *registry, int count, char **arguments,
                     Error *error) {
    const char *name = count ? arguments[0] : "--help";
    if (str_equal(name, "--version") || str_equal(name, "-V")) {
        printf("kiln %s\n", KILN_VERSION);
        return true;
    }
    if (str_equal(name, COMPLETE_WORD) && count >= 3) {
        completion_answer(call, arguments[1], arguments[2], count > 3 ? arguments[3] : "");
        return true;
    }
    if (str_equal(name, "--help") || str_equal(name, "-h")) {
        commands_print_overview();
        call->exit_code = count ? 0 : ERROR_CONFIG;
        return true;
    }
    call->command = command_find(name);
    if (!call->command) {
        StringList names = {0};
        for (const Command *const *command = commands; *command; command++)
            PUSH(call->arena, &names, (*command)->name);
        PUSH(call->arena, &names, "--version");
        fail(error, ERROR_CONFIG, "there is no command %s", name);
        return hint_nearest(error, name, names);
    }
    if (!arguments_parse(call, count - 1, arguments + 1, error)) return false;
    if (!call->wants_help && !call_fetch_urls(call, error)) return false;
    registry_set_config_dirs(registry, call_request(call).config_dirs);
    plugins_enable(call->arena, registry, call_typed(call), option_given(call, "trust"));
    if (!call->wants_help) return call->command->run(call, error);
    command_print_help(call->command);
    return true;
}

int main(int count, char **arguments) {
    static const Backend *const backends[] = {&cuda_backend, &cpu_backend, NULL};
    signals_explain_files();
    signals_explain_crashes();
    Arena *arena = arena_new();
    Registry *registry = builtin_registry(arena);
    Invocation call = {.arena = arena,
                       .registry = registry,
                       .backends = backends,
                       .host_backends = backends + 1,
                       .began = system_seconds()};
    Error error = {0};
    terminal_open(arena);
    if (dispatch(&call, registry, count - 1, arguments + 1, &error) &&
        (fflush(stdout) || ferror(stdout)))
        fail_errno(&error, ERROR_RUN, "cannot write to the standard output");
    if (failed(&error)) terminal_error(&error);
    arena_free(arena);
    return failed(&error) ? (int)error.kind : call.exit_code;
}
