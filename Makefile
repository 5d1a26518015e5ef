# make               builds build/kiln
# make demo          trains a Fashion-MNIST classifier and exports it to ONNX
# make install       installs under PREFIX (/usr/local), within DESTDIR; make uninstall undoes it
# make dist, deb     packs the source; makes a Debian package
# make test          runs the unit and command-line tests; ONLY=WORD picks some by name
# make test-peers    compares with PyTorch, transformers, ONNX Runtime and Hydra, in PEER_ENV
# make test-services tests remote files and backups against real servers on the loopback interface
# make test-long     trains whole experiments and checks their quality, then runs the other long tests
# make test-export   holds the ONNX file of every shipped experiment and layer to ONNX Runtime
# make test-ranks    the long tests of several ranks: every task, two hosts, SLURM
# make test-install  builds, tests and installs kiln in minimal Debian systems; needs root
# make test-faults   full disks, read-only folders and cgroups; test-threads runs ThreadSanitizer
# make test-endurance trains for 30 minutes, and holds the memory flat
# make fuzz          runs each reader's fuzzer for SECONDS (300); ONLY=WORD picks some
# make test-arm      cross-compiles for aarch64, and runs the op tests under qemu-user
# make bench         times training steps beside PyTorch, with the options in COMPARE, then kernels
# make bench-kernels times kernels against the measured peak; ONLY=WORD picks some, on THREADS=N
# make bench-logging measures what default logging costs a step
# make bench-ppo     times PPO on CartPole beside Stable-Baselines3
# make bench-ranks   times two ranks beside one, and beside PyTorch's DDP
# make bench-tables  times the loading of a million rows beside pandas
# make test-sanitized runs `make test` under ASan and UBSan
# make test-cuda     the long tests of the CUDA back end that need no GPU
# make gpu-check     on a GPU: holds every op and task to the CPU; gpu-bench times it beside PyTorch
# make gpu-bundle    packs those two for a machine that has only CUDA and PyTorch
# make record-release records what this version promises, for the compatibility tests
# make reference     rewrites docs/reference.md from the field tables
# make lint, format  checks the sources; formats them
#
# On Debian and Ubuntu each installs what it lacks. BUILD names another output folder,
# SANITIZE=address,undefined builds with those sanitizers, and WERROR=1 makes warnings errors.
BUILD ?= build
CFLAGS ?= -O2 -g
export ONNX_PROTO ?= /usr/include/onnx/onnx.proto

LINKED_LIBRARIES := yaml-0.1 jansson libzip zlib libprotobuf-c nettle libjpeg libpng libwebpdemux libwebp libexif \
	libpcre2-8 libutf8proc libzstd snappy expat
# Loaded at run time, so the build takes only the headers.
LOADED_LIBRARIES := libcurl libzmq

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wno-unused-parameter -Wno-missing-field-initializers -Wno-missing-braces \
	-Wno-override-init $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
KILN_CFLAGS = -std=c11 -D_GNU_SOURCE -pthread -I. -isystem $(BUILD)/generated $(WARNINGS) \
	$(SANITIZERS) $(LIBRARY_CFLAGS)
KILN_LIBS = -pthread $(SANITIZERS) $(LIBRARY_LIBS) -ldl -lm

REQUIRE := sh tests/tools/require.sh
# For $(MAKE): all cores, unless the user gave a -j.
ALL_CORES = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc))

sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))

LIBRARY_OBJECTS := $(call objects,$(filter-out cli/main.c backends/cuda/module/% backends/mpi/module/%,$(call sources,core backends cli)))
LIBRARY_OBJECTS += $(BUILD)/generated/builtin_configs.o $(BUILD)/generated/onnx.pb-c.o
TEXTS := $(patsubst %,$(BUILD)/generated/%.c,bridge_source plugin_header report_html report_style report_script)
LIBRARY_OBJECTS += $(TEXTS:.c=.o)
UNIT_OBJECTS := $(call objects,$(call sources,tests/support tests/core tests/backends))
include backends/cpu/cpu.mk

.PHONY: all demo reference clean always
.DELETE_ON_ERROR:

all: $(BUILD)/kiln
include backends/cuda/cuda.mk backends/mpi/mpi.mk

demo:
	@$(REQUIRE) demo
	@echo "building $(BUILD)/kiln"
	@$(MAKE) -s $(ALL_CORES) $(BUILD)/kiln
	$(BUILD)/kiln train classification/fashion_cnn
	$(BUILD)/kiln export onnx classification/fashion_cnn -o fashion_cnn.onnx export.preprocess=true

reference: $(BUILD)/kiln
	$< help --reference > $(BUILD)/reference.md
	mv $(BUILD)/reference.md docs/reference.md

clean:
	rm -rf $(BUILD)

# Make builds this file, and starts again, before anything else. So the packages are there by the
# time that pkg-config is asked, and those of the goals are installed in the same go.
$(BUILD)/libraries.mk: Makefile
	@$(REQUIRE) build $(filter demo deb test test-long test-arm test-peers bench lint,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	@flags=$$(pkg-config --cflags $(LINKED_LIBRARIES) $(LOADED_LIBRARIES)) && \
	libs=$$(pkg-config --libs $(LINKED_LIBRARIES)) && \
	printf 'LIBRARY_CFLAGS := $$(patsubst -I%%,-isystem %%,%s)\nLIBRARY_LIBS := %s\n' \
		"$$flags" "$$libs" > $@

ifneq ($(filter-out clean format uninstall dist,$(or $(MAKECMDGOALS),all)),)
include $(BUILD)/libraries.mk
endif

# Keeps a text in the target, and touches it only when the text changes: what depends on the target
# is rebuilt then.
remember = @mkdir -p $(@D); text='$(subst ','\'',$(1))'; \
	[ "$$text" = "$$(cat $@ 2>/dev/null)" ] || printf '%s\n' "$$text" > $@

TOOLCHAIN := $(CC) $(KILN_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(KILN_LIBS) $(if $(TIDY),$(shell cksum .clang-tidy tests/.clang-tidy))
$(BUILD)/toolchain.txt: always
	$(call remember,$(TOOLCHAIN))

$(BUILD)/members.txt: always
	$(call remember,$(LIBRARY_OBJECTS))

# `make lint` sets TIDY, so that clang-tidy sees each file with the flags that it is compiled with.
# An empty object then marks the file as checked.
define compile
@mkdir -p $(@D)
$(CC) $(KILN_CFLAGS) $(MODULE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(if $(TIDY),-MM -MT $@ -MF $(@:.o=.d),-MMD -c) -MP $< -o $@
$(if $(TIDY),$(TIDY) $< -- $(KILN_CFLAGS) $(MODULE_CFLAGS) $(CPPFLAGS))
endef

# Modules that are loaded at run time call the program's own functions.
define link
@mkdir -p $(@D)
$(CC) -rdynamic $(LDFLAGS) $^ $(KILN_LIBS) -o $@
endef

$(BUILD)/objects/%.o: %.c $(BUILD)/toolchain.txt
	$(compile)

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c $(BUILD)/toolchain.txt
	$(CC) $(KILN_CFLAGS) $(MODULE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

# The folders are prerequisites too, so that removing a file is noticed.
EMBEDDED := $(sort $(shell find configs experiments -type d -o -name '*.yaml' 2>/dev/null))
$(BUILD)/generated/builtin_configs.c: core/config/embed.sh core/config/search.h $(EMBEDDED)
	@mkdir -p $(@D)
	sh $< $(filter %.yaml,$^) > $@

# The text of its files, as an array that is named after the target.
$(BUILD)/generated/bridge_source.c: bridge/kiln_bridge.py
$(BUILD)/generated/plugin_header.c: core/plugin/kiln.h
$(BUILD)/generated/report_html.c: core/report/page/page.html
$(BUILD)/generated/report_style.c: core/report/page/page.css
$(BUILD)/generated/report_script.c: $(patsubst %,core/report/page/%.js,base plot chart curves samples \
	mistakes details overview main)
$(TEXTS):
	@mkdir -p $(@D)
	{ echo 'const char $(basename $(@F))[] = {'; od -An -v -td1 $^ | sed 's/[0-9]\{1,\}/&,/g'; echo '0};'; } > $@

$(BUILD)/generated/onnx.pb-c.c: $(ONNX_PROTO)
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(call objects,$(call sources,core/onnx tests/core/onnx)): $(BUILD)/generated/onnx.pb-c.c

$(BUILD)/libkiln.a: $(LIBRARY_OBJECTS) $(BUILD)/members.txt
	@rm -f $@
	@$(AR) qcs $@ $(LIBRARY_OBJECTS)

# Only plugins call much of core/plugin, so the linker would not take it from the archive.
$(BUILD)/kiln: $(call objects,cli/main.c $(call sources,core/plugin)) $(BUILD)/libkiln.a | $(CUDA_MODULE) $(MPI_MODULE)
	$(link)

include packaging/packaging.mk tests/tests.mk

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
