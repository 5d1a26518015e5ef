// What a back end provides. `self` is what its `open` returned.
#pragma once

#include "core/compile/chain.h"
#include "core/compile/device.h"
#include "core/compile/timeline.h"

// Every buffer starts on such a boundary.
enum { BUFFER_ALIGNMENT = 64 };

typedef struct {
    void *self;
    const char *description;
    int threads;
    int64_t cache_bytes; // that a thread has to itself
    int64_t own_memory;  // free bytes, unless its memory is the host's
    DType best_dtype;
    const Backend *module; // takes over from here, if the back end was loaded at run time
} OpenedBackend;

struct Backend {
    const char *name;
    int filter_order[4];  // the axes of a convolution's weight in memory, outermost first
    bool has_host_memory; // what `alloc` returns can be read and written in place
    bool stores_halves;   // see pass_narrow
    bool stages_maps;     // see pass_stage

    // Whether the machine has the hardware. NULL if every machine does.
    bool (*is_present)(void);
    // What it opens is closed with the arena.
    bool (*open)(Arena *arena, DeviceOptions options, OpenedBackend *opened, Error *error);

    // Optional, and collective: joins the other ranks' devices, before any op_all_reduce runs.
    bool (*connect)(void *self, Error *error);

    // Zeroed memory, or NULL if there is not enough.
    void *(*alloc)(void *self, int64_t bytes);
    void (*free)(void *self, void *memory, int64_t bytes);
    bool (*upload)(void *self, void *to, const void *from, int64_t bytes, Error *error);
    bool (*download)(void *self, void *to, const void *from, int64_t bytes, Error *error);
    // Optional: a download in two halves, which a ticket joins. See device_send.
    bool (*send)(void *self, const void *from, int64_t bytes, int64_t *ticket, Error *error);
    bool (*receive)(void *self, void *to, int64_t ticket, Error *error);

    // Asked of nodes that have an expansion, which is used if the answer is no. `dtype` is what
    // their operands will be rounded to.
    bool (*supports)(void *self, Tensor node, DType dtype);
    // Optional. Sets the instructions' methods, and adds what those need done before or after them.
    Schedule (*choose)(void *self, Arena *arena, Schedule schedule);
    // Optional. A back end that has it gets chains.
    void (*cut)(void *self, const Instruction *instruction, RowCut *cut);
    // Makes the instructions ready to run. The schedule outlives what is returned. NULL without an
    // error means that it no longer supports one of them, and the graph is compiled again.
    void *(*prepare)(void *self, Arena *arena, Schedule schedule, Error *error);
    // May return before the work is done; `download` waits for it. `timeline` may be NULL.
    bool (*run)(void *self, void *prepared, Schedule schedule, Timeline *timeline, Error *error);
    double (*peak_flops)(void *self); // optional
    DeviceUse (*use)(void *self);     // optional
};

// For back ends whose memory is the host's.
void *host_alloc(void *self, int64_t bytes);
void host_free(void *self, void *memory, int64_t bytes);
bool host_copy(void *self, void *to, const void *from, int64_t bytes, Error *error);
bool host_all_reduce(const Instruction *instruction, Error *error);
