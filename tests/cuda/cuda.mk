# The rules for the CUDA back end's tests: the stand-in libraries, and the goals for a real GPU.
STAND_IN_FOLDER := $(BUILD)/tests/stand_in
STAND_IN := $(if $(HAS_CUDA),$(STAND_IN_FOLDER)/libcuda.so.1)
STAND_IN_OBJECTS := $(call objects,$(call sources,tests/cuda/stand_in))

ifeq ($(HAS_CUDA),)
UNIT_OBJECTS := $(filter-out $(BUILD)/objects/tests/backends/cuda/%,$(UNIT_OBJECTS))
endif

# It switches stacks, which the sanitizers cannot follow.
$(STAND_IN_OBJECTS): MODULE_CFLAGS = -fPIC -fno-sanitize=all -Wno-deprecated-declarations $(CUDA_CFLAGS) \
	-DPRELUDE='"$(abspath tests/cuda/stand_in/prelude.cuh)"'

# The real cuDNN looks up the driver's other calls too. Here they fail.
$(BUILD)/generated/driver_rest.c: $(wildcard $(CUDA_HOME)/lib64/stubs/libcuda.so)
	@mkdir -p $(@D)
	{ echo 'static int unsupported(void) { return 801; }'; echo 'int (*driver_rest)(void) = unsupported;'; \
	$(if $^,nm -D --defined-only $^ | sed -n 's/.* T \(cu.*\)/int \1(void) __attribute__((weak$(comma) alias("unsupported")));/p';) } > $@
comma := ,
$(BUILD)/generated/driver_rest.o: MODULE_CFLAGS = -fPIC -fno-sanitize=all

# The other names are those that the module asks for.
$(STAND_IN_FOLDER)/libcuda.so.1: $(STAND_IN_OBJECTS) $(BUILD)/generated/driver_rest.o $(CUDA_MODULE)
	@mkdir -p $(@D)
	$(CC) -shared -Wl,-soname,libcuda.so.1 -Wl,-Bsymbolic $(LDFLAGS) $(filter %.o,$^) -o $@
	@for name in $$(grep -aoE 'lib(nvrtc|cublasLt|cudnn|nccl)\.so\.[0-9]+' $(CUDA_MODULE)); do ln -sf $(@F) $(@D)/$$name; done
	@ln -sf $(@F) $(@D)/libnvidia-ml.so.1
	@ln -sf ../kiln-cuda.so $(BUILD)/tests/

.PHONY: gpu-programs gpu-check gpu-bench gpu-bundle test-cuda

gpu-programs:
	@[ -n "$(HAS_CUDA)" ] || { echo "error: the headers of CUDA and cuDNN are not in $(CUDA_HOME); set CUDA_HOME" >&2; exit 1; }
	@$(REQUIRE) test-libraries
	@$(MAKE) -s $(ALL_CORES) $(BUILD)/kiln $(BUILD)/tests/make_data $(BUILD)/tests/unit

gpu-check: gpu-programs
	tests/cuda/gpu.sh $(BUILD) check

gpu-bench: gpu-programs
	tests/cuda/gpu.sh $(BUILD) bench $(ONLY)

gpu-bundle: gpu-programs
	tests/cuda/bundle.sh $(BUILD) $(BUILD)/kiln-gpu.tar.gz

test-cuda: test-packages
	@$(MAKE) -s $(ALL_CORES) test-programs
	$(BATS) tests/long/cuda.bats
