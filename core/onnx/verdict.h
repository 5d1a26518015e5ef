// Runs a draft, measures how far it is from what it should give, and keeps it or not; private to
// core/onnx.
#pragma once

#include "core/onnx/import/file.h"
#include "core/onnx/pending.h"
#include "core/onnx/runtime.h"
#include "core/onnx/writer.h"

// A file that is open in ONNX Runtime, or else in the importer.
typedef struct {
    const char *name; // "ONNX Runtime 1.24.2"
    const OnnxChecks *checks;
    const RuntimeSession *session;
    OnnxFile *file;
} Runner;

// Sets the name even if it fails.
bool runner_open(Arena *arena, const OnnxChecks *checks, const char *path, int opset,
                 Runner *runner, Error *error);
// `names` are all of the file's outputs, in order. The results lie in the arena.
bool runner_run(Arena *arena, const Runner *runner, ArrayList inputs, StringList names,
                ArrayList *outputs, Error *error);

typedef struct {
    Arena *arena;
    const OnnxChecks *checks;
    const char *path;
    const char *standard; // what the file is held to: "the model"
    // The graph rounds or chooses, so the last bit of one value can change others by much.
    bool may_jump;
    const char *runner;
    double rounding;       // how far float16 weights move the model's outputs; else 0
    const char *skipped;   // why it was not run; or NULL
    const char *unchecked; // optional: the part of it that was not

    // Private.
    double worst;
    bool has_jumped;
    StringList shapes; // of the first input, in each run
} Verdict;

// The norm of their difference as a share of `want`'s. Their shapes are equal.
double relative_difference(Array got, Array want);
// Notes one run. Fails if an output is beyond the tolerance.
bool verdict_compare(Verdict *verdict, ArrayList inputs, ArrayList got, ArrayList want,
                     Error *error);
// False, and the run is noted as skipped, if the process may not take so much.
bool verdict_affords(Verdict *verdict, int64_t bytes);

struct OnnxPending {
    OnnxDraft *draft;
    Verdict verdict;
};
