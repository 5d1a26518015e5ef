# The MPI back end is a module beside the program. It is built if MPI_PACKAGE is known to pkg-config.
MPI_PACKAGE ?= ompi-c
HAS_MPI := $(shell pkg-config $(MPI_PACKAGE) 2>/dev/null && echo 1)
MPI_MODULE := $(if $(HAS_MPI),$(BUILD)/kiln-mpi.so)

MPI_OBJECTS := $(call objects,$(call sources,backends/mpi/module))
$(MPI_OBJECTS): MODULE_CFLAGS = -fPIC -fvisibility=hidden \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(MPI_PACKAGE)))

$(BUILD)/kiln-mpi.so: $(MPI_OBJECTS)
	$(CC) -shared $(LDFLAGS) $^ $(shell pkg-config --libs $(MPI_PACKAGE)) -o $@
