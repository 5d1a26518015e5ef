// Fuzz targets. Each gives any bytes to one reader, and then uses what that made of them as kiln
// would. docs/limits.md says how to run them.
#pragma once

#include "core/base/array.h"
#include "core/base/utf8.h"
#include "core/formats/table/table.h"
#include "core/registry/registry.h"

// Returns whether the reader took the input. If it did not, `error` must say why.
typedef bool Fuzzer(Arena *arena, Bytes input, Error *error);

Fuzzer fuzz_archives, fuzz_checkpoints, fuzz_csv, fuzz_expressions, fuzz_interpolation,
    fuzz_journal, fuzz_messages, fuzz_npy, fuzz_onnx, fuzz_overrides, fuzz_parquet, fuzz_pickles,
    fuzz_records, fuzz_safetensors, fuzz_tokenizers, fuzz_xlsx;

// Exits with the names if there is no such target. Targets write files in the current folder.
Fuzzer *fuzzer_named(const char *name);
bool fuzzer_run(Fuzzer *fuzzer, Bytes input, Error *error);

// Aborts, which is a finding.
#define INSIST(condition) ((condition) ? (void)0 : fuzzer_abort(#condition, __FILE__, __LINE__))
_Noreturn void fuzzer_abort(const char *condition, const char *file, int line);

// An input can hold several files: each begins with "\n@@NAME\n". So mutations reach their content,
// where in a zip archive they would stop at a checksum.
typedef struct {
    const char *name;
    Bytes content; // a copy, so that a read past its end is seen
} InputFile;

typedef LIST(InputFile) InputFiles;

InputFiles input_files(Arena *arena, Bytes input);
// No data if there is no such file.
Bytes input_file(InputFiles files, const char *name);
// A zip archive of its files; the input itself if it has none.
Bytes input_zipped(Arena *arena, Bytes input);
// Up to its first zero byte.
char *input_text(Arena *arena, Bytes input);
// Writes a file without waiting for the disk, and returns `path`.
const char *input_save(const char *path, Bytes content);

// These read every byte, so that the sanitizers see whether it is there.
void use_bytes(Bytes bytes);
void use_arrays(ArrayList arrays);
// Also takes NULL, and returns whether it was a table.
bool use_table(Arena *arena, const DataTable *table);

const Registry *fuzzer_registry(void);

// Changes one field of an ONNX model, in place, and returns its new size. 0 if it is no model, or
// would have more than `most` bytes.
size_t mutate_onnx(uint8_t *data, size_t size, size_t most, unsigned seed);
