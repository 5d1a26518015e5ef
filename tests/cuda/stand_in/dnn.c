// cuDNN's back-end API. With `real`, each call also goes to the real library, which then decides
// what is valid and makes the plans, for an H100 or an A100 that is described to it.
#include "tests/cuda/stand_in/dnn.h"

#include <stdlib.h>

#define CUDNN(name) REAL("libcudnn.so", name)

enum { WORKSPACE_BYTES = 1 << 10, MOST_LISTED = 128 };

struct cudnnContext {
    CUstream stream;
};

// The best two are not for everyone.
static const int engines[] = {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC,
                              CUDNN_NUMERICAL_NOTE_TENSOR_CORE,
                              CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP};

size_t cudnnGetVersion(void) {
    return (size_t)option_number("cudnn", CUDNN_VERSION);
}

const char *cudnnGetErrorString(cudnnStatus_t status) {
    return option("real") ? CUDNN(cudnnGetErrorString)(status) : "the stand-in says no";
}

// The real cuDNN wants the real NVRTC loaded.
cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
    real_function("libnvrtc.so", "nvrtcVersion");
    *handle = calloc(1, sizeof **handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    free(handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    return CUDNN_STATUS_SUCCESS;
}

// Nominal figures, not read from a card.
static void *real_device(void) {
    static void *device;
    if (device) return device;
    bool is_h100 = option_number("capability", 90) == 90;
    Arena *arena = arena_new();
    const char *json = str_format(
        arena,
        "{\"deviceVer\":%d,\"multiProcessorCount\":%d,\"maxSharedMemoryPerBlockOptin\":%d,"
        "\"deviceName\":\"%s\","
        "\"warpSize\":32,\"maxSharedMemoryPerBlock\":49152,\"reservedSharedMemoryPerBlock\":1024,"
        "\"maxRegistersPerSM\":65536,\"maxCtasPerSM\":32,\"maxThreadsPerBlock\":1024,"
        "\"maxThreadsPerSM\":2048,\"regsPerBlock\":65536,\"totalGlobalMem\":85000000000,"
        "\"smClockRateKHz\":1980000,\"memClockRateKHz\":2619000,\"l2CacheSize\":52428800,"
        "\"maxBlockSize\":[1024,1024,64],\"maxGridSize\":[2147483647,65535,65535],"
        "\"supportCoopLaunch\":1,\"pciDeviceId\":0,\"isTccDriver\":0,\"cudaDeviceId\":0,"
        "\"driverVer\":%d}",
        is_h100 ? 900 : 800, is_h100 ? 132 : 108, is_h100 ? 232448 : 166912,
        is_h100 ? "NVIDIA H100 80GB HBM3" : "NVIDIA A100-SXM4-80GB", CUDA_VERSION);
    CUDNN(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &device);
    CUDNN(cudnnBackendSetAttribute)
    (device, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, (int64_t)strlen(json),
     json);
    REQUIRE(CUDNN(cudnnBackendFinalize)(device) == CUDNN_STATUS_SUCCESS,
            "cuDNN refuses the device");
    arena_free(arena);
    return device;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t *made) {
    Arena *arena = arena_new();
    Descriptor *self = *made = NEW(arena, Descriptor);
    *self = (Descriptor){arena, type};
    return option("real") ? CUDNN(cudnnBackendCreateDescriptor)(type, &self->real)
                          : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
    Descriptor *self = descriptor;
    if (self->real) CUDNN(cudnnBackendDestroyDescriptor)(self->real);
    arena_free(self->arena);
    return CUDNN_STATUS_SUCCESS;
}

Setting setting_of(const Descriptor *descriptor, cudnnBackendAttributeName_t name) {
    for (int i = 0; i < descriptor->settings.count; i++)
        if (descriptor->settings.items[i].name == name) return descriptor->settings.items[i];
    return (Setting){name};
}

const void *values_of(const Descriptor *descriptor, cudnnBackendAttributeName_t name) {
    Setting setting = setting_of(descriptor, name);
    REQUIRE(setting.count, "a descriptor of type %d lacks the attribute %d", descriptor->type,
            name);
    return setting.values;
}

static size_t size_of(cudnnBackendAttributeType_t type) {
    switch (type) {
    case CUDNN_TYPE_BOOLEAN: return 1;
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR: return 8;
    default: return 4;
    }
}

static void find_twins(const void *descriptors, int64_t count, void **twins) {
    REQUIRE(count <= MOST_LISTED, "a list of %lld descriptors", (long long)count);
    for (int64_t i = 0; i < count; i++)
        twins[i] = ((Descriptor *const *)descriptors)[i]->real;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *values) {
    Descriptor *self = descriptor;
    REQUIRE(!self->is_final, "a descriptor is changed after it was finalized");
    PUSH(self->arena, &self->settings,
         (Setting){name, count, arena_copy(self->arena, values, (size_t)count * size_of(type))});
    if (!self->real || type == CUDNN_TYPE_HANDLE) return CUDNN_STATUS_SUCCESS;
    void *twins[MOST_LISTED];
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) find_twins(values, count, twins);
    return CUDNN(cudnnBackendSetAttribute)(self->real, name, type, count,
                                           type == CUDNN_TYPE_BACKEND_DESCRIPTOR ? twins : values);
}

// The device's description takes the place of a handle, which cannot be had without a GPU.
static cudnnStatus_t finalize_twin(Descriptor *self) {
    bool is_plan = self->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
    if (is_plan || self->type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
        CUDNN(cudnnBackendSetAttribute)
    (self->real, is_plan ? CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP : CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
     CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &(void *){real_device()});
    cudnnStatus_t status = CUDNN(cudnnBackendFinalize)(self->real);
    if (status != CUDNN_STATUS_SUCCESS || !is_plan) return status;
    return CUDNN(cudnnBackendGetAttribute)(self->real, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                           CUDNN_TYPE_INT64, 1, &(int64_t){0},
                                           &self->workspace_bytes);
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
    Descriptor *self = descriptor;
    self->is_final = true;
    if (self->type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
        values_of(self, CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
    if (self->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
        forbid_capture("making a plan");
        values_of(self, CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
        const Descriptor *config = GET(self, EXECUTION_PLAN_ENGINE_CONFIG, Descriptor *);
        self->graph = config->graph;
        self->engine = config->engine;
        self->workspace_bytes = WORKSPACE_BYTES;
    }
    if (self->real) return finalize_twin(self);
    return operation_fits(self) ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

static int64_t list_engines(const Descriptor *heuristic, Descriptor *const *configs, int64_t most) {
    for (int i = 0; i < most; i++) {
        configs[i]->graph = GET(heuristic, ENGINEHEUR_OPERATION_GRAPH, Descriptor *);
        configs[i]->engine = heuristic->real ? COUNT_OF(engines) - 1 : i;
    }
    bool is_first = GET(heuristic, ENGINEHEUR_MODE, cudnnBackendHeurMode_t) == CUDNN_HEUR_MODE_A;
    return option("no_plan") || (is_first && option("no_first_plan")) ? 0 : COUNT_OF(engines);
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t most,
                                       int64_t *count, void *values) {
    const Descriptor *self = descriptor;
    *count = 1;
    switch (name) {
    case CUDNN_ATTR_ENGINEHEUR_RESULTS: *count = list_engines(self, values, most); break;
    case CUDNN_ATTR_ENGINECFG_ENGINE: (*(Descriptor **)values)->engine = self->engine; break;
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE: *(int *)values = engines[self->engine]; break;
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
        *(int64_t *)values = self->workspace_bytes;
        break;
    default: violation("it lacks the attribute %d", name);
    }
    if (!self->real) return CUDNN_STATUS_SUCCESS;
    void *twins[MOST_LISTED];
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) find_twins(values, most, twins);
    return CUDNN(cudnnBackendGetAttribute)(self->real, name, type, most, count,
                                           type == CUDNN_TYPE_BACKEND_DESCRIPTOR ? twins : values);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t descriptor,
                                  cudnnBackendDescriptor_t pack) {
    const Descriptor *plan = descriptor;
    Setting ids = setting_of(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    void *const *addresses = values_of(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    Execution execution = {plan->graph,
                           engines[plan->engine] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE,
                           engines[plan->engine] == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC,
                           (int)ids.count,
                           .workspace = GET(pack, VARIANT_PACK_WORKSPACE, void *),
                           plan->workspace_bytes};
    for (int i = 0; i < ids.count; i++) {
        execution.ids[i] = ((const int64_t *)ids.values)[i];
        execution.addresses[i] = addresses[i];
        if (!is_on_gpu(addresses[i])) execution.scalars[i] = *(float *)addresses[i];
    }
    count_up(COUNT_LAUNCHES, 1);
    if (!option("dry")) enqueue(handle->stream, execute, &execution, sizeof execution);
    return CUDNN_STATUS_SUCCESS;
}
