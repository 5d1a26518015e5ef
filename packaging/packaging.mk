# The Makefile's rules for installing and packing. install.sh takes PREFIX and DESTDIR from its
# environment, so that make never splits one at a space.
VERSION := $(shell sed -n 's/.*define KILN_VERSION "\(.*\)"/\1/p' core/base/common.h)
PRODUCTS = $(BUILD)/kiln $(CUDA_MODULE) $(MPI_MODULE)

.PHONY: products install uninstall dist deb deb-file test-install

products:
	@$(MAKE) -s $(ALL_CORES) all

install: products
	@sh packaging/install.sh install $(PRODUCTS)
	@$(if $(HAS_MPI),,echo "left out: several ranks, which need Open MPI (libopenmpi-dev and openmpi-bin on Debian)")
	@$(if $(HAS_CUDA),,echo "left out: GPUs, since the headers of CUDA and cuDNN are not in CUDA_HOME ($(CUDA_HOME))")

uninstall:
	@sh packaging/install.sh uninstall

dist:
	@sh packaging/dist.sh kiln-$(VERSION) $(BUILD)

# Whether there is an MPI module is decided when make starts, so the packages come before that.
deb:
	@$(REQUIRE) deb
	@$(MAKE) --no-print-directory deb-file

deb-file: products
	@sh packaging/deb.sh $(VERSION) $(BUILD) $(PRODUCTS)

# The systems stay until the next run, for a look at what failed.
test-install: export DEBIAN_SYSTEMS = $(abspath $(BUILD)/debian-systems)
test-install:
	@$(REQUIRE) test-install
	@rm -rf "$$DEBIAN_SYSTEMS"
	$(BATS) tests/long/install.bats
