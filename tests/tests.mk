# The Makefile's rules for tests and lint.
export PEER_ENV ?= build-env/peers
HUB_ENV ?= build-env/hub
export SERVICES_ENV ?= $(abspath build-env/services)
ARM_SYSROOT ?= build-env/arm64

include tests/cuda/cuda.mk
include tests/fuzz/fuzz.mk tests/faults.mk

TOOLS := $(BUILD)/tests/make_data $(BUILD)/tests/export_ops $(BUILD)/tests/step_environment
PROGRAMS := $(BUILD)/kiln $(TOOLS)
TEST_ENV := KILN="$(abspath $(BUILD)/kiln)" MAKE_DATA="$(abspath $(BUILD)/tests/make_data)"
# Ubuntu 22.04's bats lacks the option.
BATS = $(TEST_ENV) bats $(shell bats --help 2>&1 | grep -om1 -e --print-output-on-failure) \
	--timing $(if $(ONLY),--filter '$(ONLY)')
BENCH_KERNELS = $(BUILD)/tests/bench_kernels $(if $(THREADS),--threads '$(THREADS)') \
	$(if $(ONLY),'$(ONLY)')

.PHONY: record-release test-sanitized test-sanitized-quick test-export test-ranks bench-ranks test-services
.PHONY: test test-unit test-cli test-long test-quality test-arm test-hub test-peers test-programs test-packages \
	bench bench-kernels bench-logging bench-ppo bench-tables lint format

test-packages:
	@$(REQUIRE) test

$(UNIT_OBJECTS): | test-packages

$(BUILD)/tests/unit: KILN_LIBS += $(shell pkg-config --libs check)
$(BUILD)/tests/unit: $(UNIT_OBJECTS) $(BUILD)/libkiln.a | $(STAND_IN)
	$(link)

$(TOOLS) $(BUILD)/tests/bench_kernels: $(BUILD)/tests/%: \
		$(BUILD)/objects/tests/tools/%.o $(BUILD)/libkiln.a
	$(link)

# kiln compiles these itself. They are built here for the warnings and the lint.
EXAMPLE_OBJECTS := $(call objects,$(call sources,examples))
$(EXAMPLE_OBJECTS): MODULE_CFLAGS = -Icore/plugin

test-programs: $(PROGRAMS) $(BUILD)/tests/bench_kernels $(BUILD)/tests/unit $(EXAMPLE_OBJECTS)

# A ratio that falls short fails the goal, but only after the table of kernels.
bench:
	@$(REQUIRE) bench
	@sh tests/tools/python_env.sh peers "$(PEER_ENV)"
	@$(MAKE) -s $(ALL_CORES) $(BUILD)/kiln $(BUILD)/tests/bench_kernels
	"$(PEER_ENV)/bin/python" tests/peers/compare.py speed $(BUILD)/kiln $(COMPARE); status=$$?; \
		echo && "$(PEER_ENV)/bin/python" tests/peers/config_time.py $(BUILD)/kiln && \
		echo && $(BENCH_KERNELS) && exit $$status

bench-ppo:
	@$(REQUIRE) test-peers
	@sh tests/tools/python_env.sh peers "$(PEER_ENV)"
	@$(MAKE) -s $(ALL_CORES) $(BUILD)/kiln
	$(TEST_ENV) "$(PEER_ENV)/bin/python" tests/peers/ppo_speed.py

bench-tables:
	@$(REQUIRE) test-peers
	@sh tests/tools/python_env.sh peers "$(PEER_ENV)"
	@$(MAKE) -s $(ALL_CORES) $(BUILD)/kiln
	$(TEST_ENV) "$(PEER_ENV)/bin/python" tests/peers/table_speed.py

bench-logging:
	@$(REQUIRE) test-peers
	@sh tests/tools/python_env.sh peers "$(PEER_ENV)"
	@$(MAKE) -s $(ALL_CORES) $(BUILD)/kiln
	$(TEST_ENV) "$(PEER_ENV)/bin/python" tests/peers/logging_cost.py

bench-ranks:
	@$(REQUIRE) test test-peers
	@sh tests/tools/python_env.sh peers "$(PEER_ENV)"
	@$(MAKE) -s $(ALL_CORES) $(BUILD)/kiln
	$(TEST_ENV) "$(PEER_ENV)/bin/python" tests/peers/rank_speed.py

bench-kernels: $(BUILD)/tests/bench_kernels
	$(BENCH_KERNELS)

test: test-packages
	@$(MAKE) -s $(ALL_CORES) test-programs
	@$(MAKE) --no-print-directory -j1 test-unit test-cli

test-unit: $(BUILD)/tests/unit
	@$(if $(HAS_CUDA),,echo "skipped: the CUDA back end, whose headers are not in $(CUDA_HOME)")
	$< $(if $(ONLY),'$(ONLY)',$(UNIT_TESTS))

test-cli: test-packages $(PROGRAMS) $(STAND_IN)
	$(BATS) $(or $(CLI_TESTS:%=tests/cli/%.bats),tests/project tests/cli)

record-release: test-packages $(PROGRAMS)
	$(TEST_ENV) tests/compat/record.sh

test-services:
	@$(REQUIRE) test-services
	@[ -d "$(SERVICES_ENV)" ] || ! command -v micromamba >/dev/null || micromamba create --quiet --yes \
		--prefix "$(SERVICES_ENV)" --override-channels --channel conda-forge 'seaweedfs>=4.18' nginx openssh
	@$(MAKE) -s $(ALL_CORES) $(PROGRAMS)
	$(BATS) tests/services

SANITIZED = $(MAKE) --no-print-directory test BUILD=$(BUILD)-asan SANITIZE=address,undefined CFLAGS='-O1 -g1'

test-sanitized:
	@$(SANITIZED)

# The tests that feed kiln files, and some of the kernels. The rest would take CI past its time.
test-sanitized-quick:
	@$(SANITIZED) CLI_TESTS='config photos pretrained tables' \
		UNIT_TESTS='core/formats core/data core/text core/compile backends/cpu any_geometry'

test-long:
	@$(REQUIRE) test-long
	@$(MAKE) --no-print-directory -j1 test-sanitized test-export test-ranks test-quality test-cuda test-hub test-arm \
		test-install test-faults test-threads test-endurance

test-quality:
	@$(REQUIRE) test-quality
	@sh tests/tools/python_env.sh peers "$(PEER_ENV)"
	@$(MAKE) -s $(ALL_CORES) $(PROGRAMS)
	$(BATS) tests/long/quality.bats tests/long/plugins.bats tests/long/data_server.bats
	$(TEST_ENV) PYTHONPATH=tests/peers "$(PEER_ENV)/bin/python" -m pytest -qsrs \
		tests/long/test_*quality.py $(if $(ONLY),-k '$(ONLY)')

test-export:
	@$(REQUIRE) test-peers
	@sh tests/tools/python_env.sh peers "$(PEER_ENV)"
	@$(MAKE) -s $(ALL_CORES) $(PROGRAMS)
	$(TEST_ENV) PYTHONPATH=tests/peers "$(PEER_ENV)/bin/python" -m pytest -qs tests/long/test_export_walk.py \
		$(if $(ONLY),-k '$(ONLY)')

test-ranks:
	@$(REQUIRE) test-ranks
	@$(MAKE) -s $(ALL_CORES) $(PROGRAMS)
	$(BATS) tests/long/ranks.bats tests/long/hosts.bats

# Downloads 1.2 GB of models into Hugging Face's cache.
test-hub:
	@$(REQUIRE) test-peers
	@sh tests/tools/python_env.sh hub "$(HUB_ENV)"
	@$(MAKE) -s $(ALL_CORES) $(BUILD)/kiln
	$(TEST_ENV) PYTHONPATH=tests/peers "$(HUB_ENV)/bin/python" -m pytest -qs tests/long/test_hub*.py \
		$(if $(ONLY),-k '$(ONLY)')

# arm_sysroot.sh stands in for the packages that the inner make would ask for.
test-arm: ARM_ROOT = $(abspath $(ARM_SYSROOT))
test-arm:
	@$(REQUIRE) test-arm
	@sh tests/tools/arm_sysroot.sh "$(ARM_ROOT)"
	@$(MAKE) -s $(ALL_CORES) $(PROGRAMS)
	@PKG_CONFIG_PATH= PKG_CONFIG_SYSROOT_DIR="$(ARM_ROOT)" \
		PKG_CONFIG_LIBDIR="$(ARM_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig" \
		$(MAKE) -s $(ALL_CORES) BUILD=$(BUILD)/arm64 REQUIRE=true SANITIZE= HAS_CUDA= HAS_MPI= AR=aarch64-linux-gnu-ar \
		CC="aarch64-linux-gnu-gcc --sysroot=$(ARM_ROOT)" $(BUILD)/arm64/kiln $(BUILD)/arm64/tests/unit
	ARM_BUILD="$(abspath $(BUILD)/arm64)" QEMU_LD_PREFIX="$(ARM_ROOT)" $(BATS) tests/arm
	@echo "skipped on aarch64: the other unit tests, tests/cli, the peers, and all timing"

test-peers:
	@$(REQUIRE) test-peers
	@sh tests/tools/python_env.sh peers "$(PEER_ENV)"
	@$(MAKE) -s $(ALL_CORES) $(PROGRAMS)
	$(TEST_ENV) "$(PEER_ENV)/bin/python" -m pytest -q tests/peers $(if $(ONLY),-k '$(ONLY)')

SOURCE_FOLDERS := packaging bridge cli core backends examples tests .ci
C_FILES = $(shell find $(SOURCE_FOLDERS) -name '*.[ch]' -o -name '*.cuh' 2>/dev/null)
SHELL_FILES = .ci/run $(shell find $(SOURCE_FOLDERS) -regex '.*\.\(sh\|bash\|bats\|sbatch\)' 2>/dev/null)
# Debian has no package of ruff.
RUFF := build-env/lint/bin/ruff

LINTS := lint-format lint-shell lint-python lint-gcc lint-clang
.PHONY: $(LINTS) lint-packages lint-objects ruff

lint: lint-packages
	@$(MAKE) --no-print-directory -k -j1 $(LINTS)

lint-packages:
	@$(REQUIRE) lint

ruff:
	@$(REQUIRE) format
	@sh tests/tools/python_env.sh lint build-env/lint

lint-format: lint-packages
	@clang-format --dry-run --Werror $(C_FILES)

lint-shell: lint-packages
	@shellcheck --external-sources $(SHELL_FILES)

lint-python: ruff
	@$(RUFF) check --quiet bridge tests && $(RUFF) format --quiet --diff bridge tests
	@build-env/lint/bin/mypy --strict --ignore-missing-imports --cache-dir $(BUILD)/mypy --no-error-summary bridge

lint-gcc: lint-packages
	@$(MAKE) -sk $(ALL_CORES) BUILD=$(BUILD)/$@ CC=gcc CFLAGS=-O2 WERROR=1 test-programs

# The analyser's default budget of paths for each function takes seven times as long.
TIDY_FLAGS := -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=15000

lint-clang: lint-packages
	@$(MAKE) -sk $(ALL_CORES) BUILD=$(BUILD)/$@ CC=gcc WERROR=1 \
		TIDY='clang-tidy --quiet $(TIDY_FLAGS:%=--extra-arg=%)' lint-objects

lint-objects: $(filter $(BUILD)/objects/%,$(LIBRARY_OBJECTS) $(UNIT_OBJECTS) $(EXAMPLE_OBJECTS) \
	$(if $(HAS_CUDA),$(CUDA_OBJECTS) $(STAND_IN_OBJECTS)) $(if $(HAS_MPI),$(MPI_OBJECTS)) \
	$(call objects,cli/main.c $(call sources,tests/tools)))

format: ruff
	@clang-format -i $(C_FILES)
	@$(RUFF) check --quiet --select I --fix bridge tests && $(RUFF) format --quiet bridge tests
