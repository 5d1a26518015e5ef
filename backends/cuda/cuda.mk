# The CUDA back end is a module beside the program. It is built if the headers of CUDA and cuDNN are
# found: in CUDA_HOME, or in the folders that CUDA_INCLUDE lists. It links to none of their libraries.
CUDA_HOME ?= /usr/local/cuda
CUDA_INCLUDE ?= $(wildcard $(CUDA_HOME)/include)
CUDA_CFLAGS := $(CUDA_INCLUDE:%=-isystem %)
HAS_CUDA := $(shell $(CC) $(CUDA_CFLAGS) -E backends/cuda/module/headers.h >/dev/null 2>&1 && echo 1)
CUDA_MODULE := $(if $(HAS_CUDA),$(BUILD)/kiln-cuda.so)

CUDA_OBJECTS := $(call objects,$(call sources,backends/cuda/module)) $(BUILD)/generated/kernel_library.o
$(CUDA_OBJECTS): MODULE_CFLAGS = -fPIC -fvisibility=hidden $(CUDA_CFLAGS)

$(BUILD)/generated/kernel_library.c: $(addprefix backends/cuda/kernels/,common.cuh indexing.cuh images.cuh)
	@mkdir -p $(@D)
	{ echo 'const char kernel_library[] = {'; od -An -v -td1 $^ | sed 's/[0-9][0-9]*/&,/g'; echo '0};'; } > $@

$(BUILD)/kiln-cuda.so: $(CUDA_OBJECTS)
	$(CC) -shared $(LDFLAGS) $^ -o $@
