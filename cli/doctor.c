// kiln doctor: what kiln finds on this machine.
#include "backends/cpu/cpu.h"
#include "backends/cuda/cuda.h"
#include "backends/mpi/mpi.h"
#include "cli/command.h"
#include "cli/display/table.h"
#include "core/base/system.h"
#include "core/net/libraries.h"
#include "core/onnx/checks.h"
#include "core/plugin/compiler.h"

#include <stdio.h>

static void add_library(json_t *rows, const char *name, const char *version, const char *purpose) {
    json_array_append_new(rows, json_pack("{s:s, s:b, s:o, s:s}", "library", name, "found",
                                          version != NULL, "version", json_from_text(version),
                                          "purpose", purpose));
}

static bool run(Invocation *call, Error *error) {
    Arena *arena = call->arena;
    Error *problem = NEW(arena, Error);
    const Device *gpu =
        device_open(arena, &cuda_backend, (DeviceOptions){.index = ANY_DEVICE}, problem);
    const Device *device = gpu ? gpu : device_open(arena, &cpu_backend, (DeviceOptions){0}, error);
    if (!device) return false;
    json_t *libraries = json_own(arena, json_array());
    add_library(libraries, "OpenBLAS", cpu_blas_description(arena),
                "some matrix products; optional");
    add_library(libraries, "C compiler", compiler_find(arena), "plugins that are C files");
    add_library(libraries, "ONNX Runtime", onnx_runtime_version(),
                "verifies exports in place of kiln's importer; optional");
    LibraryStatuses statuses = io_library_statuses(arena);
    mpi_add_status(arena, &statuses);
    cuda_add_statuses(arena, &statuses);
    for (int i = 0; i < statuses.count; i++)
        add_library(libraries, statuses.items[i].name, statuses.items[i].version,
                    statuses.items[i].purpose);

    bool json = option_given(call, "json");
    StringList sets = cpu_instruction_sets(arena);
    json_t *report = json_own(
        arena, json_pack("{s:s, s:o, s:i, s:o, s:o, s:s}", json ? "kiln_version" : "kiln",
                         KILN_VERSION, "cpu", json_from_text(system_cpu_name().text), "cores",
                         system_core_count(), json ? "memory_bytes" : "memory",
                         json ? json_integer(system_memory())
                              : json_string(bytes_text(system_memory()).text),
                         "instruction_sets",
                         json ? json_from_strings(sets) : json_string(str_join(arena, sets, ", ")),
                         "device", device_description(device)));
    const char *why = problem->hint[0]
                          ? str_format(arena, "%s; %s", problem->message, problem->hint)
                          : problem->message;
    if (!gpu) json_object_set_new(report, "no_gpu", json_from_text(why));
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
    "the processor, GPU, memory and libraries that kiln finds here",
    "`device` is what a run would use. KILN_ISA picks another of the instruction sets.\n",
    .options = {JSON_OPTION},
    .run = run,
};
