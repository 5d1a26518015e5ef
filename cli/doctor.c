// kiln doctor: what kiln finds on this machine.
#include "backends/cpu/cpu.h"
#include "cli/command.h"
#include "cli/table.h"
#include "core/base/system.h"
#include "core/net/libraries.h"

#include <stdio.h>

static void add_library(json_t *rows, const char *name, const char *version, const char *purpose) {
    json_array_append_new(rows, json_pack("{s:s, s:b, s:o, s:s}", "library", name, "found",
                                          version != NULL, "version", json_from_text(version),
                                          "purpose", purpose));
}

static bool run(Invocation *call, Error *error) {
    Arena *arena = call->arena;
    const Device *device = device_open(arena, call->backend, (DeviceOptions){0}, error);
    if (!device) return false;
    json_t *libraries = json_own(arena, json_array());
    add_library(libraries, "OpenBLAS", cpu_blas_description(arena),
                "some matrix products; optional");
    LibraryStatuses statuses = io_library_statuses(arena);
    for (int i = 0; i < statuses.count; i++)
        add_library(libraries, statuses.items[i].name, statuses.items[i].version,
                    statuses.items[i].purpose);

    bool json = option_given(call, "json");
    StringList sets = cpu_instruction_sets(arena);
    json_t *report = json_own(
        arena,
        json_pack("{s:s, s:o, s:i, s:o, s:o, s:s}", "kiln", KILN_VERSION, "cpu",
                  json_from_text(system_cpu_name().text), "cores", system_core_count(), "memory",
                  json ? json_integer(system_memory())
                       : json_string(bytes_text(system_memory()).text),
                  "instruction_sets",
                  json ? json_from_strings(sets) : json_string(str_join(arena, sets, ", ")),
                  "device", device_description(device)));
    if (json) {
        json_object_set(report, "libraries", libraries);
        print_json(arena, report);
        return true;
    }
    print_pairs(arena, report);
    puts("");
    print_table(arena, libraries);
    return true;
}

const Command doctor_command = {
    "doctor",
    "",
    "the processor, memory and libraries that kiln finds here",
    "`device` is what a run would use. KILN_ISA picks another of the instruction sets.\n",
    .options = {JSON_OPTION},
    .run = run,
};
