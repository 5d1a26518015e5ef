# Builds build/kiln and its tests. BUILD names another output folder; SANITIZE=address,undefined
# builds with those sanitizers.
BUILD ?= build
CFLAGS ?= -O2 -g
PACKAGES := yaml-0.1 jansson libzip zlib libprotobuf-c nettle

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wno-unused-parameter -Wno-missing-field-initializers -Wno-missing-braces \
	-Wno-override-init $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
KILN_CFLAGS = -std=c11 -D_GNU_SOURCE -pthread -I. -I$(BUILD)/generated $(WARNINGS) $(SANITIZERS) \
	$(shell pkg-config --cflags $(PACKAGES))
KILN_LIBS = -pthread $(SANITIZERS) $(shell pkg-config --libs $(PACKAGES)) -ldl -lm

sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))

LIBRARY_OBJECTS := $(call objects,$(filter-out cli/main.c,$(call sources,core backends cli)))
LIBRARY_OBJECTS += $(BUILD)/generated/builtin_configs.o $(BUILD)/generated/onnx.pb-c.o
UNIT_OBJECTS := $(call objects,$(call sources,tests/support tests/core tests/backends))
include backends/cpu/cpu.mk

.PHONY: all test test-unit clean
.DELETE_ON_ERROR:

all: $(BUILD)/kiln

$(BUILD)/objects/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(KILN_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	$(CC) $(KILN_CFLAGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

# The folders are prerequisites too, so that removing a file is noticed.
EMBEDDED := $(sort $(shell find configs experiments -type d -o -name '*.yaml' 2>/dev/null))
$(BUILD)/generated/builtin_configs.c: core/config/embed.sh core/config/search.h $(EMBEDDED)
	@mkdir -p $(@D)
	sh $< $(filter %.yaml,$^) > $@

ONNX_PROTO ?= /usr/include/onnx/onnx.proto
$(BUILD)/generated/onnx.pb-c.c: $(ONNX_PROTO)
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(call objects,$(call sources,core/onnx tests/core/onnx)): $(BUILD)/generated/onnx.pb-c.c

$(BUILD)/libkiln.a: $(LIBRARY_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/kiln: $(call objects,cli/main.c) $(BUILD)/libkiln.a
	$(CC) $(LDFLAGS) $^ $(KILN_LIBS) -o $@

$(BUILD)/tests/unit: $(UNIT_OBJECTS) $(BUILD)/libkiln.a
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) $^ $(KILN_LIBS) $(shell pkg-config --libs check) -o $@

$(BUILD)/tests/make_data: $(call objects,tests/tools/make_data.c) $(BUILD)/libkiln.a
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) $^ $(KILN_LIBS) -o $@

test: test-unit

test-unit: $(BUILD)/tests/unit
	$< $(ONLY)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
