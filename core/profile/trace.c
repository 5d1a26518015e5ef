// Writes trace events a batch at a time: a long trace would not fit in memory as a JSON tree.
#include "core/profile/trace.h"

#include "core/formats/json.h"
#include "core/profile/describe.h"
#include "core/profile/tally.h"

#include <math.h>
#include <stdlib.h>

enum { TRACK_STEPS = 2, TRACK_STAGES, TRACK_ALL_THREADS, TRACK_FIRST_THREAD };
enum { BATCH_BYTES = 1 << 16 };

typedef struct {
    Arena *arena;
    AtomicFile *file;
    Text text; // not yet written
    double zero;
    Error *error;
} Writer;

static void flush(Writer *writer) {
    if (!failed(writer->error))
        atomic_write(writer->file, writer->text.data, writer->text.length, writer->error);
    writer->text.length = 0;
}

static void name_track(Writer *writer, int track, const char *name) {
    const char *const start = ",\n{\"ph\":\"M\",\"pid\":1,\"tid\":";
    text_printf(&writer->text, "%s%d,\"name\":\"thread_name\",\"args\":{\"name\":\"%s\"}}", start,
                track, name);
    text_printf(&writer->text, "%s%d,\"name\":\"thread_sort_index\",\"args\":{\"sort_index\":%d}}",
                start, track, track);
}

// `members` is JSON without its braces. Both ends are rounded to nanoseconds, rather than the
// length, so that slices which touch do not come to overlap.
static void add_slice(Writer *writer, int track, double began, double ended, const char *members) {
    long long from = llround((began - writer->zero) * 1e9);
    long long length = llround((ended - writer->zero) * 1e9) - from;
    text_printf(&writer->text,
                ",\n{\"ph\":\"X\",\"pid\":1,\"tid\":%d,\"ts\":%lld.%03lld,\"dur\":%lld.%03lld,%s}",
                track, from / 1000, from % 1000, length / 1000, length % 1000, members);
    if (writer->text.length >= BATCH_BYTES) flush(writer);
}

// Takes the reference to `object`.
static const char *members_of(Writer *writer, json_t *object) {
    char *text = json_line(writer->arena, object);
    json_decref(object);
    text[strlen(text) - 1] = '\0';
    return text + 1;
}

static const char *titled(Writer *writer, const char *name, const char *category) {
    return members_of(writer, json_pack("{s:s, s:s}", "name", name, "cat", category));
}

static void add_steps(Writer *writer, const Recording *recording) {
    const char *waiting = titled(writer, "data_wait", "step");
    const char *between = titled(writer, "between steps", "step");
    name_track(writer, TRACK_STEPS, "steps");
    for (int i = 0; i < recording->steps.count; i++) {
        RecordedStep step = recording->steps.items[i];
        const char *name = str_format(writer->arena, "step %lld", (long long)step.number);
        if (i)
            add_slice(writer, TRACK_STEPS, recording->steps.items[i - 1].ended, step.began,
                      between);
        add_slice(writer, TRACK_STEPS, step.began, step.ended, titled(writer, name, "step"));
        add_slice(writer, TRACK_STEPS, step.began, step.fed, waiting);
    }
}

static int by_start(const void *a, const void *b) {
    double first = ((const Span *)a)->began, second = ((const Span *)b)->began;
    return (first > second) - (first < second);
}

// Where threads are in different stages at once, the one that was entered last is drawn.
static void add_stages(Writer *writer, const Recording *recording) {
    int count = recording->timeline->spans.count;
    Span *spans =
        arena_copy(writer->arena, recording->timeline->spans.items, sizeof(Span) * (size_t)count);
    qsort(spans, (size_t)count, sizeof(Span), by_start);
    const char *titles[STAGE_COUNT];
    for (int i = 0; i < STAGE_COUNT; i++)
        titles[i] = titled(writer, stage_names[i], "stage");
    name_track(writer, TRACK_STAGES, "stages");
    for (int first = 0, end = 0; first < count; first = end) {
        int stage = describe_stage(spans[first].instruction->place);
        double ended = spans[first].ended;
        for (; end < count && describe_stage(spans[end].instruction->place) == stage; end++)
            ended = fmax(ended, spans[end].ended);
        if (end < count) ended = fmin(ended, spans[end].began);
        add_slice(writer, TRACK_STAGES, spans[first].began, ended, titles[stage]);
    }
}

// The arguments are those of the whole instruction, also on each of its pieces.
static const char *kernel_members(Writer *writer, const Tally *tally) {
    const Instruction *instruction = tally->instruction;
    Place place = instruction->place;
    Traffic traffic = describe_traffic(instruction);
    return members_of(
        writer, json_pack("{s:s, s:s, s:{s:o, s:o, s:s, s:I, s:I, s:I}}", "name", tally->kernel,
                          "cat", stage_names[describe_stage(place)], "args", "layer",
                          json_from_text(place.path), "type", json_from_text(place.type), "shapes",
                          tally->shapes, "flops", (json_int_t)instruction->flops, "bytes_read",
                          (json_int_t)traffic.read, "bytes_written", (json_int_t)traffic.written));
}

static void add_kernels(Writer *writer, const Recording *recording) {
    TallyList tallies = tally_instructions(writer->arena, recording);
    bool *used = NEW_ARRAY(writer->arena, bool, recording->threads);
    name_track(writer, TRACK_ALL_THREADS, "all threads");
    for (int i = 0; i < tallies.count; i++) {
        const char *members = kernel_members(writer, &tallies.items[i]);
        for (int j = 0; j < tallies.items[i].span_count; j++) {
            Span span = tallies.items[i].spans[j];
            bool alone = span.thread != ALL_THREADS;
            if (alone) used[span.thread] = true;
            add_slice(writer, alone ? TRACK_FIRST_THREAD + span.thread : TRACK_ALL_THREADS,
                      span.began, span.ended, members);
        }
    }
    for (int i = 0; i < recording->threads; i++)
        if (used[i])
            name_track(writer, TRACK_FIRST_THREAD + i, str_format(writer->arena, "thread %d", i));
}

bool trace_write(const char *path, const Recording *recording, Error *error) {
    Arena *arena = arena_new();
    Writer writer = {
        arena, atomic_open(arena, path, error), {arena}, recording->steps.items[0].began, error};
    if (writer.file) {
        text_append(&writer.text, "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n"
                                  "{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\","
                                  "\"args\":{\"name\":\"kiln\"}}");
        add_steps(&writer, recording);
        add_stages(&writer, recording);
        add_kernels(&writer, recording);
        text_append(&writer.text, "\n]}\n");
        flush(&writer);
    }
    bool written = !failed(error) && atomic_commit(writer.file, error);
    arena_free(arena);
    return written;
}
