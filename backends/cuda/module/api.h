// The calls into NVIDIA's libraries, which are loaded at run time.
#pragma once

#include "backends/cuda/module/headers.h"
#include "core/net/libraries.h"

// clang-format off
#define DRIVER_CALLS(X) \
    X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) \
    X(cuDeviceGetAttribute) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) \
    X(cuCtxSetCurrent) X(cuMemGetInfo) X(cuMemAlloc) X(cuMemFree) X(cuMemAllocHost) \
    X(cuMemFreeHost) X(cuMemsetD8Async) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) \
    X(cuMemcpyDtoDAsync) X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) \
    X(cuStreamWaitEvent) X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventSynchronize) \
    X(cuEventElapsedTime) X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) \
    X(cuLaunchKernel) X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphInstantiate) \
    X(cuGraphLaunch) X(cuGraphDestroy) X(cuGraphExecDestroy) X(cuStreamQuery) X(cuEventQuery) \
    X(cuDeviceGetUuid)
#define NVRTC_CALLS(X) \
    X(nvrtcVersion) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) \
    X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) \
    X(nvrtcGetErrorString)
#define BLAS_CALLS(X) \
    X(cublasLtGetVersion) X(cublasLtGetStatusString) X(cublasLtCreate) X(cublasLtDestroy) \
    X(cublasLtMatmulDescCreate) X(cublasLtMatmulDescDestroy) X(cublasLtMatmulDescSetAttribute) \
    X(cublasLtMatrixLayoutCreate) X(cublasLtMatrixLayoutDestroy) \
    X(cublasLtMatrixLayoutSetAttribute) X(cublasLtMatmulPreferenceCreate) \
    X(cublasLtMatmulPreferenceDestroy) X(cublasLtMatmulPreferenceSetAttribute) \
    X(cublasLtMatmulAlgoGetHeuristic) X(cublasLtMatmul)
#define DNN_CALLS(X) \
    X(cudnnGetVersion) X(cudnnGetErrorString) X(cudnnCreate) X(cudnnDestroy) X(cudnnSetStream) \
    X(cudnnBackendCreateDescriptor) X(cudnnBackendDestroyDescriptor) X(cudnnBackendSetAttribute) \
    X(cudnnBackendGetAttribute) X(cudnnBackendFinalize) X(cudnnBackendExecute)
// clang-format on

#define DECLARE_CALL(name) __typeof__(name) *name;

typedef struct {
    DRIVER_CALLS(DECLARE_CALL)
    NVRTC_CALLS(DECLARE_CALL)
    BLAS_CALLS(DECLARE_CALL)
    DNN_CALLS(DECLARE_CALL)
} Api;

extern Api api;

// A function's name, and the pointer that is to have it. A list ends with zeros.
typedef struct {
    const char *name;
    void *address;
} Call;

// Fails, and adds nothing, if the library is NULL.
bool api_look_up(void *library, const char *name, const Call *calls, Error *error);
// Fills `api`. Failures are ERROR_CONFIG.
bool api_load(Error *error);
void api_add_statuses(Arena *arena, LibraryStatuses *statuses);

// Each makes a call, and returns whether it succeeded. A failure is an ERROR_RUN that names it.
#define DRIVER(error, call, ...) check_driver(api.call(__VA_ARGS__), #call, error)
#define BLAS(error, call, ...) check_blas(api.call(__VA_ARGS__), #call, error)
#define DNN(error, call, ...) check_dnn(api.call(__VA_ARGS__), #call, error)

bool check_driver(CUresult status, const char *call, Error *error);
bool check_blas(cublasStatus_t status, const char *call, Error *error);
bool check_dnn(cudnnStatus_t status, const char *call, Error *error);
