// Opens a GPU, and owns its memory and handles.
#include "backends/cuda/module/gpu.h"

#include "backends/cuda/cuda.h"
#include "core/base/ranks.h"
#include "core/base/system.h"
#include "core/base/utf8.h"

#include <math.h>

// Libraries load their kernels as they go, and graphs take memory too.
enum { HEADROOM_BYTES = 512 << 20, OLDEST_CAPABILITY = 75, CAPABILITY_WITH_BFLOAT16 = 80 };

void *gpu_recall(Gpu *gpu, const char *key) {
    const MapEntry *entry = byte_map_find(&gpu->keys, bytes_of_text(key));
    return entry ? gpu->kept.items[entry->value] : NULL;
}

void *gpu_keep(Gpu *gpu, const char *key, void *thing) {
    byte_map_add(&gpu->keys, bytes_of_text(key), 0)->value = gpu->kept.count;
    PUSH(gpu->arena, &gpu->kept, thing);
    return thing;
}

bool gpu_is_news(Gpu *gpu, const char *topic) {
    return !gpu_recall(gpu, topic) && gpu_keep(gpu, topic, gpu);
}

typedef struct {
    const Gpu *gpu;
    CUevent event;
    Error *error;
} Wait;

static bool is_over(void *context) {
    const Wait *wait = context;
    CUresult status =
        wait->event ? api.cuEventQuery(wait->event) : api.cuStreamQuery(wait->gpu->stream);
    if (status == CUDA_ERROR_NOT_READY) return !collective_check(wait->gpu, wait->error);
    check_driver(status, "the GPU's work", wait->error);
    return true;
}

bool gpu_wait(const Gpu *gpu, CUevent event, Error *error) {
    if (gpu->collective)
        return ranks_await(is_over, &(Wait){gpu, event, error}, error) && !failed(error);
    return event ? DRIVER(error, cuEventSynchronize, event)
                 : DRIVER(error, cuStreamSynchronize, gpu->stream);
}

// Its streams may then be stuck in an exchange, so what it holds is left to the process's end.
static bool is_abandoned(const Gpu *gpu) {
    return gpu->collective && ranks_have_parted();
}

static void *memory_at(CUdeviceptr address) {
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

void *gpu_alloc(void *self, int64_t bytes) {
    Gpu *gpu = self;
    gpu->allocations++;
    CUdeviceptr address;
    size_t size = (size_t)max_i64(bytes, 1);
    if (api.cuMemAlloc(&address, size) != CUDA_SUCCESS) return NULL;
    if (api.cuMemsetD8Async(address, 0, size, gpu->stream) == CUDA_SUCCESS)
        return memory_at(address);
    api.cuMemFree(address);
    return NULL;
}

void gpu_free(void *self, void *memory, int64_t bytes) {
    const Gpu *gpu = self;
    gpu_wait(gpu, NULL, &(Error){0});
    if (!is_abandoned(gpu)) api.cuMemFree(address_of(memory));
}

static void free_memory(void *memory) {
    api.cuMemFree(address_of(memory));
}

void *gpu_new_memory(Gpu *gpu, int64_t bytes, Error *error) {
    CUdeviceptr address;
    if (!DRIVER(error, cuMemAlloc, &address, (size_t)bytes)) return NULL;
    arena_defer(gpu->arena, free_memory, memory_at(address));
    return memory_at(address);
}

static void destroy_stream(void *stream) {
    api.cuStreamDestroy(stream);
}

bool gpu_new_stream(Gpu *gpu, CUstream *stream, Error *error) {
    if (!DRIVER(error, cuStreamCreate, stream, CU_STREAM_NON_BLOCKING)) return false;
    arena_defer(gpu->arena, destroy_stream, *stream);
    return true;
}

static void destroy_event(void *event) {
    api.cuEventDestroy(event);
}

bool gpu_new_event(Gpu *gpu, unsigned flags, CUevent *event, Error *error) {
    if (!DRIVER(error, cuEventCreate, event, flags)) return false;
    arena_defer(gpu->arena, destroy_event, *event);
    return true;
}

static void release_context(void *gpu) {
    api.cuDevicePrimaryCtxRelease(((Gpu *)gpu)->device);
}

static void destroy_handles(void *self) {
    const Gpu *gpu = self;
    if (gpu->dnn) api.cudnnDestroy(gpu->dnn);
    if (gpu->blas) api.cublasLtDestroy(gpu->blas);
}

static void close_gpu(void *self) {
    const Gpu *gpu = self;
    if (is_abandoned(gpu)) return;
    if (gpu->stream) api.cuStreamSynchronize(gpu->stream);
    arena_free(gpu->arena);
}

static int attribute(const Gpu *gpu, CUdevice_attribute which) {
    int value = 0;
    api.cuDeviceGetAttribute(&value, which, gpu->device);
    return value;
}

// Processes that run side by side take the GPUs in turn. Returns how many share this one, or 0.
static int choose_device(Gpu *gpu, Error *error) {
    Share share = system_share();
    int count = 0, sharers = share.count, *index = &gpu->options.index;
    if (!DRIVER(error, cuDeviceGetCount, &count)) return 0;
    if (*index == ANY_DEVICE && count) {
        *index = share.place % count;
        sharers = (int)ceil_div(share.count - *index, count);
    }
    if (*index < 0 || *index >= count) {
        fail(error, ERROR_CONFIG, "there is no cuda:%d; the driver finds %d GPU%s", *index, count,
             count == 1 ? "" : "s");
        return 0;
    }
    if (ranks_count() > 1)
        sharers = 1; // gpu_connect sees to that, and srun may show each rank its own alone
    if (!DRIVER(error, cuDeviceGet, &gpu->device, *index) ||
        !DRIVER(error, cuDeviceGetUuid, &gpu->uuid, gpu->device))
        return 0;
    gpu->multiprocessors = attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    gpu->capability = 10 * attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                      attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    if (gpu->capability >= OLDEST_CAPABILITY) return sharers;
    fail(error, ERROR_CONFIG,
         "cuda:%d is too old: its compute capability is %.1f, and kiln needs %.1f", *index,
         gpu->capability / 10.0, OLDEST_CAPABILITY / 10.0);
    return 0;
}

static bool start(Gpu *gpu, Error *error) {
    if (!DRIVER(error, cuDevicePrimaryCtxRetain, &gpu->context, gpu->device)) return false;
    arena_defer(gpu->arena, release_context, gpu);
    if (!DRIVER(error, cuCtxSetCurrent, gpu->context) || !gpu_new_stream(gpu, &gpu->stream, error))
        return false;
    arena_defer(gpu->arena, destroy_handles, gpu);
    gpu->blas_workspace = gpu_new_memory(gpu, BLAS_WORKSPACE_BYTES, error);
    return gpu->blas_workspace && BLAS(error, cublasLtCreate, &gpu->blas) &&
           DNN(error, cudnnCreate, &gpu->dnn) &&
           DNN(error, cudnnSetStream, gpu->dnn, gpu->stream) && transfers_open(gpu, error) &&
           kernels_can_compile(gpu, error);
}

static DType best_dtype(const Gpu *gpu) {
    return gpu->capability >= CAPABILITY_WITH_BFLOAT16 ? DTYPE_BF16 : DTYPE_F32;
}

static bool open_gpu(Arena *arena, DeviceOptions options, OpenedBackend *opened, Error *error) {
    if (!api_load(error)) return false;
    Gpu *gpu = NEW(arena, Gpu);
    *gpu = (Gpu){arena_new(), options};
    gpu->keys.arena = gpu->arena;
    arena_defer(arena, close_gpu, gpu);
    char name[128];
    size_t available, total;
    int sharers = choose_device(gpu, error);
    if (!sharers || !start(gpu, error) || !DRIVER(error, cuMemGetInfo, &available, &total) ||
        !DRIVER(error, cuDeviceGetName, name, sizeof name, gpu->device))
        return false;
    int64_t own = min_i64((int64_t)available, (int64_t)total / sharers);
    *opened = (OpenedBackend){
        .self = gpu,
        .description = str_format(arena, "cuda:%d (%s, %s)", gpu->options.index, name,
                                  bytes_text((int64_t)total).text),
        .threads = 1,
        .own_memory = max_i64(own - min_i64(HEADROOM_BYTES, own / 4), 1),
        .best_dtype = best_dtype(gpu),
    };
    return true;
}

// The rate of a square product that fills the GPU, in its best type.
static double peak_flops(void *self) {
    enum { ROWS_PER_MULTIPROCESSOR = 32, RUNS = 5 };
    Gpu *gpu = self;
    int64_t size = (int64_t)ROWS_PER_MULTIPROCESSOR * gpu->multiprocessors;
    int64_t bytes = size * size * dtype_size(best_dtype(gpu));
    char *memory = gpu_alloc(gpu, 2 * bytes);
    if (!memory) return 0;
    Arena *arena = arena_new();
    View matrix = {memory, best_dtype(gpu), SHAPE(size, size), {size, 1}};
    View views[] = {matrix, matrix, {0}, matrix};
    views[3].data = memory + bytes;
    Buffer buffer = {0};
    Location locations[] = {{&buffer}, {&buffer}, {0}, {&buffer}};
    Instruction product = {&op_matmul, .input_count = 3, .result_count = 1, views, locations};
    Schedule schedule = {&product, 1};
    Timeline timeline = {arena};
    Error *problem = NEW(arena, Error);
    void *program = gpu_prepare(gpu, arena, schedule, problem);
    double best = 0;
    for (int i = 0; i < RUNS && program && !product.scratch.bytes &&
                    gpu_run(gpu, program, schedule, &timeline, problem);
         i++) {
        Span span = timeline.spans.items[i];
        best = fmax(best, 2 * pow((double)size, 3) / fmax(span.ended - span.began, 1e-9));
    }
    gpu_free(gpu, memory, 2 * bytes);
    arena_free(arena);
    return best;
}

static const Backend backend = {
    .name = "cuda",
    .filter_order = {0, 2, 3, 1},
    .stores_halves = true,
    .stages_maps = true,
    .open = open_gpu,
    .connect = gpu_connect,
    .alloc = gpu_alloc,
    .free = gpu_free,
    .upload = gpu_upload,
    .download = gpu_download,
    .send = gpu_send,
    .receive = gpu_receive,
    .supports = gpu_supports,
    .choose = gpu_choose,
    .prepare = gpu_prepare,
    .run = gpu_run,
    .peak_flops = peak_flops,
    .use = gpu_use,
};

__attribute__((visibility("default")))
const CudaModule cuda_module = {KILN_VERSION, CUDA_VERSION, &backend, api_add_statuses};
