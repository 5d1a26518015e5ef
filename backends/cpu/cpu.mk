# The loops in vector/ are compiled once per instruction set. The tests add avx512_geometry: the
# widths of AVX-512 in portable code, which runs on any processor.
MACHINE := $(shell $(CC) -dumpmachine 2>/dev/null)
ISAS := baseline $(if $(filter x86_64%,$(MACHINE)),avx2 avx512) $(if $(filter aarch64%,$(MACHINE)),neon)
ISA_FLAGS_avx2 := -mavx2 -mfma
ISA_FLAGS_avx512 := $(ISA_FLAGS_avx2) -mavx512f -mavx512dq -mavx512bw -mavx512vl
# gcc's first scheduling pass hoists the micro-kernel's loads until its sums spill. clang has none.
ISA_FLAGS_neon := -DNEON $(if $(findstring clang,$(shell $(CC) --version 2>/dev/null)),,-fno-schedule-insns)
ISA_FLAGS_avx512_geometry := -DLANES=16 -DPANEL_VECTORS=4 -DROLLED -Wno-psabi

VECTOR_SOURCES := $(wildcard backends/cpu/vector/*.c)
isa_objects = $(foreach isa,$(1),$(VECTOR_SOURCES:%.c=$(BUILD)/objects/%.$(isa).o))

# Unrolling only costs compile time under the sanitizers.
define isa_rule
$(BUILD)/objects/%.$(1).o: KILN_CFLAGS += -DISA=$(1) $(ISA_FLAGS_$(1)) -fno-math-errno -ffp-contract=off \
	$(if $(SANITIZE),-DROLLED)
$(BUILD)/objects/%.$(1).o: %.c $(BUILD)/toolchain.txt
	$$(compile)
endef
$(foreach isa,$(ISAS) avx512_geometry,$(eval $(call isa_rule,$(isa))))

LIBRARY_OBJECTS := $(call isa_objects,$(ISAS)) \
	$(filter-out $(call objects,$(VECTOR_SOURCES)),$(LIBRARY_OBJECTS))
UNIT_OBJECTS += $(call isa_objects,avx512_geometry)
