// Keeps a timeline to whole steps.
#include "core/profile/recording.h"

#include "core/compile/timeline.h"

Recording *recording_new(Arena *arena, int threads) {
    Recording *recording = NEW(arena, Recording);
    *recording = (Recording){NEW(arena, Timeline), threads};
    recording->timeline->arena = arena;
    return recording;
}

void recording_keep(Recording *recording, RecordedStep step) {
    PUSH(recording->timeline->arena, &recording->steps, step);
    recording->kept_spans = recording->timeline->spans.count;
}

void recording_discard(Recording *recording) {
    recording->timeline->spans.count = recording->kept_spans;
}

void recording_clear(Recording *recording) {
    recording->steps.count = recording->kept_spans = 0;
    recording_discard(recording);
}
