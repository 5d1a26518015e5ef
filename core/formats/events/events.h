// The records of TensorBoard's event files. Each function appends whole ones to `out`.
#pragma once

#include "core/config/value.h"
#include "core/formats/image/image.h"

typedef struct {
    double date; // seconds since 1970
    int64_t step;
} Stamp;

// What a file starts with. A reader that comes from an earlier file forgets what that one held.
void events_add_start(Text *out, double date);

// It is rounded to float32.
void events_add_scalar(Text *out, Stamp at, const char *tag, double value);
// `image` gives the size alone.
void events_add_image(Text *out, Stamp at, const char *tag, Image image, Bytes png);
// TensorBoard takes it for Markdown, and keeps plain HTML.
void events_add_text(Text *out, Stamp at, const char *tag, const char *markup);

typedef struct {
    double min, max, count, sum, sum_of_squares;
    int bins;
    const double *upper_edges, *counts;
} EventHistogram;

void events_add_histogram(Text *out, Stamp at, const char *tag, EventHistogram histogram);

typedef struct {
    int64_t count;
    const float *positions; // [count, 3]
    const uint8_t *colours; // [count, 3]
} EventPoints;

void events_add_points(Text *out, Stamp at, const char *tag, EventPoints points);

typedef struct {
    const char *name; // slashes nest nodes in groups, whose names no node may have
    const char *op;
    StringList inputs;
    Shape shape; // of its result; TensorBoard writes it on the edges
    int64_t parameters;
} EventNode;

void events_add_graph(Text *out, double date, const EventNode *nodes, int count);

// Each scalar in the config is a hyperparameter, named by its dotted path. So is a list of them.
void events_add_hyperparameters(Text *out, double date, const Value *config);
void events_add_outcome(Text *out, Stamp at, bool succeeded);
