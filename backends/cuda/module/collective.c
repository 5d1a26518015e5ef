// Sums over the ranks' GPUs with NCCL, on a stream of its own, so that a bucket of gradients
// travels while the backward pass goes on. The two streams fork and join by events, which a graph
// captures.
#include "backends/cuda/module/routine.h"
#include "backends/cuda/search.h"
#include "core/base/ranks.h"

#ifdef HAS_NCCL

#define NCCL_CALLS(X)     \
    X(ncclGetErrorString) \
    X(ncclGetUniqueId)    \
    X(ncclCommInitRank)   \
    X(ncclCommDestroy) X(ncclCommGetAsyncError) X(ncclGroupStart) X(ncclGroupEnd) X(ncclAllReduce)

static struct { NCCL_CALLS(DECLARE_CALL) } nccl;

#define LIST_CALL(name) {#name, &nccl.name},
#define NCCL(error, call, ...) check_nccl(nccl.call(__VA_ARGS__), #call, error)

static const Call calls[] = {NCCL_CALLS(LIST_CALL){0}};

struct Collective {
    ncclComm_t communicator;
    CUstream stream;
    CUevent forked, summed;
};

static bool check_nccl(ncclResult_t status, const char *call, Error *error) {
    if (status == ncclSuccess) return true;
    fail(error, ERROR_RUN, "%s failed: %s", call, nccl.ncclGetErrorString(status));
    return error_hint(error, "each rank needs a GPU of its own; NCCL_DEBUG=WARN says more");
}

static void destroy(void *communicator) {
    nccl.ncclCommDestroy(communicator);
}

// NCCL would wait for ever for a rank that does not come, so they agree first.
bool gpu_connect(void *self, Error *error) {
    Gpu *gpu = self;
    Collective *own = NEW(gpu->arena, Collective);
    ncclUniqueId id = {0};
    if (api_look_up(cuda_open_library("libnccl.so.2", error), "NCCL", calls, error) &&
        gpu_new_stream(gpu, &own->stream, error) &&
        gpu_new_event(gpu, CU_EVENT_DISABLE_TIMING, &own->forked, error) &&
        gpu_new_event(gpu, CU_EVENT_DISABLE_TIMING, &own->summed, error) && ranks_lead())
        NCCL(error, ncclGetUniqueId, &id);
    if (!ranks_agree(error) || !ranks_broadcast(0, &id, sizeof id, error) ||
        !NCCL(error, ncclCommInitRank, &own->communicator, ranks_count(), id, ranks_own()))
        return false;
    arena_defer(gpu->arena, destroy, own->communicator);
    gpu->collective = own;
    return true;
}

bool collective_check(const Gpu *gpu, Error *error) {
    ncclResult_t status = ncclSuccess;
    return NCCL(error, ncclCommGetAsyncError, gpu->collective->communicator, &status) &&
           check_nccl(status, "an exchange of NCCL's", error);
}

static bool follow(CUstream later, CUevent event, CUstream earlier, Error *error) {
    return DRIVER(error, cuEventRecord, event, earlier) &&
           DRIVER(error, cuStreamWaitEvent, later, event, 0);
}

static bool launch(Gpu *gpu, const void *work, void **addresses, Error *error) {
    const Instruction *instruction = work;
    const Collective *own = gpu->collective;
    if (!follow(own->stream, own->forked, gpu->stream, error) ||
        !check_nccl(nccl.ncclGroupStart(), "ncclGroupStart", error))
        return false;
    for (int i = 0, count = instruction->input_count; i < count; i++)
        NCCL(error, ncclAllReduce, addresses[i], addresses[count + i],
             (size_t)shape_count(instruction->views[i].shape), ncclFloat32, ncclSum,
             own->communicator, (cudaStream_t)own->stream);
    return check_nccl(nccl.ncclGroupEnd(), "ncclGroupEnd", error) && !failed(error) &&
           (!ATTRIBUTES(instruction, bool) || follow(gpu->stream, own->summed, own->stream, error));
}

bool lower_all_reduce(Routine *routine) {
    OperandList operands = {0};
    for (int i = 0; i < operand_count(routine->instruction); i++)
        PUSH(routine->scratch, &operands, routine_operand(routine, i));
    routine->is_on_host = ranks_count() == 1;
    if (!routine->is_on_host) routine_add(routine, launch, routine->instruction, operands);
    return true;
}

#else

bool gpu_connect(void *self, Error *error) {
    fail(error, ERROR_CONFIG, "this kiln runs on one GPU only, since it was built without NCCL");
    return error_hint(error, "put nccl.h in a folder of CUDA_INCLUDE, and run make again");
}

bool collective_check(const Gpu *gpu, Error *error) {
    return true;
}

bool lower_all_reduce(Routine *routine) {
    return routine->is_on_host = true;
}

#endif
