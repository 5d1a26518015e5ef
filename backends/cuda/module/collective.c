// Sums over the ranks' GPUs with NCCL, on a stream of its own, so that a bucket of gradients
// travels while the backward pass goes on.
#include "backends/cuda/module/routine.h"
#include "backends/cuda/search.h"
#include "core/base/ranks.h"
#include "core/base/system.h"

#include <stdatomic.h>
#include <stdlib.h>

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

    // While it connects.
    ncclUniqueId id;
    CUcontext context;
    Error failure;
    atomic_bool has_tried;
};

static bool check_nccl(ncclResult_t status, const char *call, Error *error) {
    if (status == ncclSuccess) return true;
    fail(error, ERROR_RUN, "%s failed: %s", call, nccl.ncclGetErrorString(status));
    return error_hint(
        error, "NCCL_DEBUG=WARN says more; across hosts, NCCL_SOCKET_IFNAME picks the network");
}

static void destroy(void *communicator) {
    nccl.ncclCommDestroy(communicator);
}

static bool check_own_gpu(const Gpu *gpu, Error *error) {
    CUuuid own = gpu->uuid, *all = NEW_ARRAY(gpu->arena, CUuuid, ranks_count());
    if (!ranks_gather(&own, sizeof own, all, error)) return false;
    for (int rank = 0; rank < ranks_own(); rank++) {
        if (memcmp(&all[rank], &own, sizeof own) != 0) continue;
        fail(error, ERROR_CONFIG, "its GPU, cuda:%d, is also that of rank %d", gpu->options.index,
             rank);
        return error_hint(
            error, "each rank needs one of its own: start fewer, and set device to cuda or auto");
    }
    return true;
}

static void *connect_all(void *context) {
    Collective *own = context;
    if (DRIVER(&own->failure, cuCtxSetCurrent, own->context))
        NCCL(&own->failure, ncclCommInitRank, &own->communicator, ranks_count(), own->id,
             ranks_own());
    own->has_tried = true;
    return NULL;
}

static bool has_tried(void *context) {
    return ((Collective *)context)->has_tried;
}

// NCCL may wait for ever for another rank, so it connects on a thread, and makes all links at once
// where it would otherwise make each at its first use.
bool gpu_connect(void *self, Error *error) {
    Gpu *gpu = self;
    Collective *own = NEW(gpu->arena, Collective);
    own->context = gpu->context;
    setenv("NCCL_RUNTIME_CONNECT", "0", 0);
    if (check_own_gpu(gpu, error) &&
        api_look_up(cuda_open_library("libnccl.so.2", error), "NCCL", calls, error) &&
        gpu_new_stream(gpu, &own->stream, error) &&
        gpu_new_event(gpu, CU_EVENT_DISABLE_TIMING, &own->forked, error) &&
        gpu_new_event(gpu, CU_EVENT_DISABLE_TIMING, &own->summed, error) && ranks_lead())
        NCCL(error, ncclGetUniqueId, &own->id);
    pthread_t thread;
    if (!ranks_agree(error) || !ranks_broadcast(0, &own->id, sizeof own->id, error) ||
        !thread_start(&thread, connect_all, own, error))
        return false;
    gpu->collective = own;
    if (!ranks_await(has_tried, own, error)) return false;
    pthread_join(thread, NULL);
    *error = own->failure;
    if (failed(error))
        gpu->collective = NULL;
    else
        arena_defer(gpu->arena, destroy, own->communicator);
    return !failed(error);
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
