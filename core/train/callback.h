// Callbacks watch a run and steer it. They ask and the trainer acts, once all have had their turn,
// so a checkpoint holds every callback's state as of the same moment.
#pragma once

#include "core/train/journal/journal.h"
#include "core/train/run/standing.h"
#include "core/train/steering.h"

enum { DEFAULT_CHECKPOINTS_KEPT = 2 };

// In the order in which they come. A run starts and ends once in each process.
typedef enum {
    EVENT_RUN_START,
    EVENT_EPOCH_START,
    EVENT_STEP_START,
    EVENT_VALIDATION_START,
    EVENT_VALIDATION_END,
    EVENT_STEP_END,
    EVENT_EPOCH_END,
    EVENT_CHECKPOINT,
    EVENT_RUN_END, // once the folder is whole; a failure then costs only a warning
    EVENT_COUNT,
} Event;

#define EVENT_NAMES                                                                             \
    "run_start", "epoch_start", "step_start", "validation_start", "validation_end", "step_end", \
        "epoch_end", "checkpoint", "run_end"

extern const char *const event_names[EVENT_COUNT];

// For callbacks that run the model themselves.
typedef struct {
    const Task *task;
    const Dataset *dataset;
    Device *device;
    ModeList modes; // `task` and `dataset` are the main one's
    const Timetable *timetable;
    const Step *step;   // that runs next, from its start on
    int64_t batch_size; // that fits in memory
    const char *folder; // NULL until training starts
    Journal *journal;   // likewise
} RunParts;

typedef struct {
    RunParts run;
    int64_t total_steps, total_epochs; // fewer once a phase has been ended early
    Row logged;                        // every key that a row can have
    const char *usual_monitor;         // the key by which the task ranks checkpoints, or NULL

    // At each event.
    Event event;
    RunStatus status;
    int64_t step;  // steps done
    int64_t epoch; // the one that the step belongs to, from 1
    bool has_row;  // known from the start of the step
    bool epoch_ended, validated;
    double seconds; // in the training loop so far
    double loss;    // of this step or the one before; NaN if its update was skipped
    Row row;        // what this step logs; empty for most, and until its validation has ended

    // Set by callbacks.
    bool save;
    bool stop;       // the run is finished
    Steer steer;     // at the end of a step that has a row
    Row measured;    // see progress_announce
    int keep;        // the number of step-N.ckpt files to retain
    Best best;       // saved as best.ckpt if it is this step
    bool can_thaw;   // set in `open`
    bool wants_best; // set in `open`: at the end of a finished run, the models have its weights
} Progress;

typedef struct {
    const Instance *instance;
    void *memory; // zeroed, of the type's `memory_size`
} Callback;

typedef LIST(Callback) CallbackList;

typedef struct {
    Component component;
    size_t memory_size;
    // Before any state is restored, and in a dry run too: checks the fields against the run.
    bool (*open)(Callback *callback, Progress *progress, Error *error);
    // Each is optional. They run on the leader alone.
    bool (*on[EVENT_COUNT])(Callback *callback, Progress *progress, Error *error);
    // Optional: comes right after a step that has a row, and may call progress_measure.
    bool (*measure)(Callback *callback, Progress *progress, Error *error);
    // Optional: comes at the end of a finished run, before the loggers' last look at its folder.
    void (*conclude)(Callback *callback, const Progress *progress);
    // Optional: see state.h.
    void (*sync)(Callback *callback, Progress *progress, State state);
} CallbackType;

#define ON_EVERY_EVENT(function) \
    { [0 ... EVENT_COUNT - 1] = (function) }

extern const Kind callback_kind;

bool callbacks_open(Arena *arena, InstanceList instances, Progress *progress,
                    CallbackList *callbacks, Error *error);
bool callbacks_tell(CallbackList callbacks, Event event, Progress *progress, Error *error);
// Leaves their values in `progress->measured`, and NaN in the rest of it.
bool callbacks_measure(CallbackList callbacks, Progress *progress, Error *error);
void callbacks_conclude(CallbackList callbacks, const Progress *progress);
void callbacks_sync(CallbackList callbacks, Progress *progress, State state);

// In `open`: rows may have this key, which must last. Other callbacks can monitor it.
void progress_announce(Progress *progress, const char *key);
// Gives such a key its value in this step's row, unless that is not finite.
void progress_measure(Progress *progress, const char *key, double value);
// Adds the entry to the journal, as one of the present step.
void progress_log(const Progress *progress, LogEntry entry);
// Whether the step is a multiple of `steps`, or ends a multiple of `epochs`. Either may be 0.
bool progress_is_at(const Progress *progress, int64_t steps, int64_t epochs);
// Fails at the instance's `monitor` field, with the nearest keys, unless the run logs `key`.
const Scalar *progress_require_key(const Progress *progress, const char *key,
                                   const Instance *instance, Error *error);

// The largest that divides `count`, and fits in memory.
int64_t even_batch_size(const RunParts *run, int64_t count);

// Samples that a callback runs the model on, the same every time.
typedef struct {
    const Split *split; // NULL if the data has none
    int64_t batch_size; // an even one
} Showcase;

// At most `count`, of the validation split, or else of the training split. They are evenly spread,
// since a split's first samples are often of one class.
Showcase showcase_of(const RunParts *run, int64_t count);
