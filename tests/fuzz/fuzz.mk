# The Makefile's rules for the fuzzers. ONLY=WORD picks some, and each runs for SECONDS, JOBS at a time.
SECONDS ?= 300
FUZZ_OBJECTS := $(call objects,$(call sources,tests/fuzz))
FUZZED_FOLDERS := core/config core/formats core/text core/nn/formula core/onnx/import core/data/remote \
	core/train/journal tests/fuzz/targets
FUZZED_FILES := core/train/run/checkpoint.c core/data/signature.c core/data/pipeline.c $(call sources,$(FUZZED_FOLDERS))

.PHONY: fuzz

fuzz:
	@$(REQUIRE) build fuzz
	@sh tests/tools/python_env.sh peers "$(PEER_ENV)"
	@$(MAKE) -s $(ALL_CORES) $(BUILD)/kiln
	@$(MAKE) -s $(ALL_CORES) BUILD=$(BUILD)-fuzz FUZZING=1 CC=clang SANITIZE=address,undefined CFLAGS='-O1 -g1' \
		HAS_CUDA= HAS_MPI= $(BUILD)-fuzz/tests/fuzz
	@$(TEST_ENV) "$(PEER_ENV)/bin/python" tests/fuzz/seeds.py $(BUILD)-fuzz/seeds
	@JOBS='$(JOBS)' sh tests/fuzz/run.sh $(BUILD)-fuzz '$(SECONDS)' '$(ONLY)'

# Only the readers steer the search, so that it does not wander off into kernels.
$(call objects,$(FUZZED_FILES)): KILN_CFLAGS += $(if $(FUZZING),-fsanitize=fuzzer-no-link)
$(FUZZ_OBJECTS): $(BUILD)/generated/onnx.pb-c.c

$(BUILD)/tests/fuzz: KILN_LIBS += -fsanitize=fuzzer
$(BUILD)/tests/fuzz: $(filter-out %/replay.o,$(FUZZ_OBJECTS)) $(BUILD)/libkiln.a
	$(link)

# The same targets under a plain main, with any compiler.
$(BUILD)/tests/replay: $(filter-out %/libfuzzer.o,$(FUZZ_OBJECTS)) $(BUILD)/libkiln.a
	$(link)

test-programs: $(BUILD)/tests/replay $(FUZZ_OBJECTS)
test-peers test-quality: PROGRAMS += $(BUILD)/tests/replay
lint-objects: $(FUZZ_OBJECTS)
