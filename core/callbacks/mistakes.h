// What a model gets wrong on a split: which classes it confuses, and its worst samples. The
// callback `mistakes` saves that in the run's folder, for the report.
#pragma once

#include "core/base/byte_map.h"
#include "core/data/loader.h"

#define MISTAKES_FILE "mistakes.json"
#define MISTAKES_PICTURES "mistakes.png" // the worst samples' inputs, side by side

// What the model and the data say of one sample.
typedef struct {
    int64_t index;       // in the split
    Array pred, target;  // classes, or else numbers in the data's units; as many of each
    Array probabilities; // of each class, if the sample has one label; else it has no data
} Answer;

enum { NUMBERS_SHOWN = 6 };

typedef struct {
    int64_t index;
    // From 0, which is none: the loss of a wrong label, the share of many labels that are wrong, or
    // the root mean square of the numbers' differences.
    double error;
    int shown; // 0 if the sample has too many labels or numbers
    double pred[NUMBERS_SHOWN], target[NUMBERS_SHOWN];
    double pred_probability, target_probability; // NaN unless it has one label
} Mistake;

typedef struct {
    // Given by the caller.
    Arena *arena;
    const Split *split;
    const char *split_name;
    int64_t step;        // of the weights
    int64_t class_count; // 0 if the targets are numbers
    StringList class_names;
    int64_t ignored_label;
    int most_kept;

    int64_t samples;
    ByteMap confusion;   // from an int32 target and prediction to their count
    LIST(Mistake) worst; // the worst first
} Mistakes;

void mistakes_add(Mistakes *mistakes, Answer answer);
bool mistakes_save(const Mistakes *mistakes, const char *folder, Error *error);
