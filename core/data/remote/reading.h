// How a dataset reads its files, as far as `predict` and `export` read new ones the same way. They
// take that from the saved config, so a `remote` dataset has these fields too, with the server's
// values.
#pragma once

#include "core/data/series/gaps.h"
#include "core/formats/table/table.h"
#include "core/registry/registry.h"

typedef struct {
    TableOptions table;
    GapRule gaps;
    int64_t fill_limit;
    bool skip_bad;
} Reading;

extern const Field reading_fields[];
extern const Component reading_record;

// A mapping of those that the config of a dataset, of any type, gives.
Value *reading_given(Arena *arena, const Instance *dataset);
// Those of a `remote` dataset; the defaults for any other, and for NULL.
Reading reading_of_remote(const Instance *dataset);
