// A device is an opened back end. It holds the variables' memory, and one workspace that all its
// plans share. One thread uses it at a time.
#pragma once

#include "core/graph/graph.h"

typedef struct Backend Backend;
typedef struct Device Device;
typedef struct Plan Plan;
typedef struct Timeline Timeline;

// The passes that a plan is correct without.
typedef enum {
    PASS_SIMPLIFY = 1 << 0,
    PASS_FUSE = 1 << 1,
    PASS_REUSE_MEMORY = 1 << 2,
    PASS_CHAIN = 1 << 3,
} Pass;

enum { ANY_DEVICE = -1 };

typedef struct {
    int threads;             // 0: one per core
    unsigned skipped_passes; // Pass flags; KILN_SKIP_PASSES adds to them
    bool direct_convolution; // never Winograd's method, which rounds a little more
    int index;               // among the back end's devices, or ANY_DEVICE
    bool tf32;               // float32 products may keep only 10 bits of their operands' fractions
    bool any_order;          // sums may run in an order that differs from run to run
} DeviceOptions;

typedef struct {
    DType dtype;               // float32, bfloat16 or float16
    StringList float32_layers; // patterns of the layers that keep float32
} Precision;

// Closed, with all its memory, when the arena is freed.
Device *device_open(Arena *arena, const Backend *backend, DeviceOptions options, Error *error);
// "cpu (avx2, 2 threads)"
const char *device_description(const Device *device);
// That of its back end: "cpu".
const char *device_name(const Device *device);
// Holds for the plans that are compiled from now on. A device starts in float32.
void device_set_precision(Device *device, Precision precision);
DType device_dtype(const Device *device);
// The type in which it trains fastest.
DType device_best_dtype(const Device *device);
// The bytes that were free when it was opened; 0 if its memory is the host's.
int64_t device_own_memory(const Device *device);
// Takes one block of that memory, with room for a workspace and for variables, so that none can be
// missing later. Call it before anything else is allocated. Returns false if there is not enough.
bool device_reserve(Device *device, int64_t workspace_bytes, int64_t variable_bytes);
int device_threads(const Device *device);
// Measures the most floating-point operations per second that the device reaches, on all its
// threads. It takes about a tenth of a second. 0 if the back end cannot tell.
double device_peak_flops(Device *device);

// By all programs together. What the back end cannot tell is NaN.
typedef struct {
    double busy_share; // of the last second or less, in which it ran a kernel
    double bytes;      // of its own memory
} DeviceUse;

// One other thread may call this beside the device's own.
DeviceUse device_use(Device *device);

// From now on, plans add what they run to `timeline`. NULL ends that.
void device_record(Device *device, Timeline *timeline);
// Between these two, it measures the seconds that go by other than in sums over the ranks. The
// result is 0 if it was recording already.
void device_begin_timing(Device *device);
double device_end_timing(Device *device);
// Collective: lets plans sum over the ranks.
bool device_connect(Device *device, Error *error);
// Collective: gives the variables the leader's values.
bool device_broadcast(Device *device, VariableList variables, Error *error);

// Sets a variable from a host array of any type with the same number of elements, in logical
// row-major order. Allocates nothing once the variable has memory, if the types agree and it is not
// a filter.
bool device_upload(Device *device, Variable *variable, Array array, Error *error);
// The same for the rows from `first` on, of a variable that has the array's type and is no filter.
bool device_upload_rows(Device *device, Variable *variable, int64_t first, Array rows,
                        Error *error);
// Copies the variable to `data`, in its own type and logical row-major order.
bool device_download(Device *device, Variable *variable, void *data, Error *error);
// The same into a new array.
bool device_fetch(Device *device, Arena *arena, Variable *variable, Array *array, Error *error);

// A download that is under way.
typedef struct {
    void *data;
    int64_t ticket;
} Delivery;

// Starts to copy a small variable to `delivery->data`, as the plans that were run so far leave it.
// The device goes on with later ones. At most MOST_DELIVERIES are under way at a time.
enum { MOST_DELIVERIES = 64 };
bool device_send(Device *device, Variable *variable, Delivery *delivery, Error *error);
// Waits for that copy alone.
bool device_receive(Device *device, const Delivery *delivery, Error *error);

// Compiles the graph into `arena`, or fails with the graph's own error. It is quick and allocates
// no tensor memory, so plans can be compiled just to compare their sizes. The graph and its
// variables must outlive the plan. KILN_DUMP_PASSES=1 logs the result of each pass.
Plan *plan_compile(Arena *arena, Device *device, const Graph *graph, Error *error);

typedef struct {
    bool recompute; // a smaller workspace for gradients, at the cost of up to one more forward pass
    VariableList
        summed; // at the end, each holds its sum over the ranks, whose plans must agree on it
} PlanOptions;

Plan *plan_compile_with(Arena *arena, Device *device, const Graph *graph, PlanOptions options,
                        Error *error);
// The workspace that the plan needs, beside its variables. A device holds the largest of them.
int64_t plan_workspace_bytes(const Plan *plan);
// May return before the work is done. The first run allocates; later ones do not.
bool plan_run(Plan *plan, Error *error);

// Evaluates the graph without making its writes, and finds the first node, parameters and inputs
// included, that holds a NaN or an infinity. Sets `*culprit` to NULL if none does. Slow.
bool device_find_non_finite(Device *device, const Graph *graph, Tensor *culprit, Error *error);
