# The long tests of faults, threads and endurance.
.PHONY: test-faults test-endurance test-threads

# They mount disks and make cgroups of their own, and skip what they may not do.
test-faults: test-packages
	@$(MAKE) -s $(ALL_CORES) $(PROGRAMS)
	$(BATS) tests/long/faults.bats

# MINUTES sets its length, which is 30.
test-endurance: test-packages
	@$(MAKE) -s $(ALL_CORES) $(PROGRAMS)
	$(BATS) tests/long/endurance.bats

# Without random addresses, since ThreadSanitizer cannot start under the wide ones of new kernels.
test-threads: test-packages
	@$(MAKE) -s $(ALL_CORES) $(BUILD)/tests/make_data
	@$(MAKE) -s $(ALL_CORES) BUILD=$(BUILD)/threads SANITIZE=thread CFLAGS='-O1 -g1' HAS_CUDA= HAS_MPI= \
		$(BUILD)/threads/kiln
	setarch -R env $(subst $(BUILD)/kiln,$(BUILD)/threads/kiln,$(BATS)) tests/long/threads.bats
