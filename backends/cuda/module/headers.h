// NVIDIA's headers. The module is built only where these are found.
#pragma once

#include <cublasLt.h>
#include <cuda.h>
#include <cudnn.h>
#include <nvrtc.h>

#if __has_include(<nccl.h>)
#include <nccl.h>
#define HAS_NCCL
#endif

#if CUDA_VERSION < 12000 || CUDNN_MAJOR < 9
#error "kiln needs CUDA 12 and cuDNN 9, or newer"
#endif
