// What torch.save writes around its pickle, and the tensors that the pickle describes. For
// torch_file.c alone. Failures are ERROR_DATA, and name the file.
#pragma once

#include "core/base/array.h"
#include "core/base/byte_map.h"
#include "core/formats/torch/pickle.h"
#include "core/formats/zipfile.h"

#define SKIP_CODE_HINT                                                                         \
    "`kiln checkpoint edit %s --skip-code -o weights.safetensors` takes out the tensors, and " \
    "runs nothing"

typedef struct {
    Arena *arena;   // of the arrays
    Arena *scratch; // of all else
    const char *name;
    bool skips_code;
    Error *error;

    Pickle pickle;
    StringList classes; // those that the pickle names, apart from tensors and plain containers

    ZipFile *zip;       // NULL in the format before PyTorch 1.6
    const char *folder; // of its entries, with the slash
    bool is_big_endian;
    ByteMap storage_index; // by key
    LIST(Bytes) storages;
    int64_t allowance; // the bytes that further tensors may have
} Container;

// The entry FOLDER/data.pkl; NULL if there is none.
const char *container_pickle_entry(const ZipFile *zip);
// Fills in the container from its `pickle` on.
bool container_open(Container *container, Bytes bytes);
bool storage_key_is_valid(const Pickled *key);
bool container_storage(Container *container, Bytes key, Bytes *content);
// Refuses the functions that the pickle names, and notes its classes.
bool container_check_names(Container *container, const Pickle *pickle);

// The bytes of an element of a storage class such as torch.FloatStorage; 0 if it is none.
int storage_element_size(const Pickled *type);
bool tensor_is_pickled(const Pickled *value);
// What kiln cannot read about a tensor, such as "sparse"; NULL if it can.
const char *tensor_obstacle(const Pickled *value);
// A contiguous tensor is not copied.
bool tensor_rebuild(Container *container, const Pickled *value, const char *name, Array *array);
