// Compares a file's outputs with those that it should have, and tells the user.
#include "core/onnx/verdict.h"

#include "core/base/log.h"
#include "core/onnx/import/run.h"

#include <math.h>

// What float32 is expected to meet. A larger difference within the tolerance gets a warning.
#define USUAL_DIFFERENCE 1e-4
// Of the elements, after a jump.
#define LEAST_AGREEING 0.9

// The importer takes an axis that is named as a batch in pieces, and a model may mix its samples.
static bool open_in_importer(Arena *arena, const char *path, Runner *runner, Error *error) {
    if (!(runner->file = onnx_read(arena, path, error))) return false;
    const Onnx__GraphProto *graph = runner->file->proto->graph;
    for (size_t i = 0; i < graph->n_input; i++) {
        Declaration input;
        if (!declaration_of(arena, graph->input[i], &input) || !input.dim_names[0]) continue;
        input.dim_names[0] = "whole";
        graph->input[i] = new_value_info(arena, &input);
    }
    return true;
}

bool runner_open(Arena *arena, const OnnxChecks *checks, const char *path, int opset,
                 Runner *runner, Error *error) {
    *runner = (Runner){"kiln's importer", checks};
    if (!runtime_takes(opset)) return open_in_importer(arena, path, runner, error);
    runner->name = str_format(arena, "ONNX Runtime %s", onnx_runtime_version());
    return (runner->session = runtime_open(arena, path, checks->threads, error)) != NULL;
}

// The importer has a device of its own, so that its copy of the weights goes with the arena.
bool runner_run(Arena *arena, const Runner *runner, ArrayList inputs, StringList names,
                ArrayList *outputs, Error *error) {
    if (runner->session) return runtime_run(arena, runner->session, inputs, names, outputs, error);
    DeviceOptions options = {runner->checks->threads, .index = ANY_DEVICE};
    Device *device = device_open(arena, runner->checks->backend, options, error);
    *outputs = (ArrayList){0};
    return device && onnx_run(arena, runner->file, device, inputs, outputs, error);
}

// Where `want` is not finite, any other such value is as good.
static double gap_at(Array got, Array want, int64_t index) {
    double a = array_get(got, index), b = array_get(want, index);
    return isfinite(a) && isfinite(b) ? fabs(a - b) : isfinite(a) == isfinite(b) ? 0 : INFINITY;
}

static double norm_of(Array array) {
    double sum = 0;
    for (int64_t i = 0, count = shape_count(array.shape); i < count; i++) {
        double value = array_get(array, i);
        if (isfinite(value)) sum += value * value;
    }
    return sum > 0 ? sqrt(sum) : 1;
}

double relative_difference(Array got, Array want) {
    double sum = 0;
    for (int64_t i = 0, count = shape_count(want.shape); i < count; i++) {
        double gap = gap_at(got, want, i);
        sum += gap * gap;
    }
    return sqrt(sum) / norm_of(want);
}

static bool mostly_agree(Array got, Array want, double tolerance) {
    int64_t count = shape_count(want.shape), agreeing = 0;
    double allowed = tolerance * norm_of(want) / sqrt((double)count);
    for (int64_t i = 0; i < count; i++)
        agreeing += gap_at(got, want, i) <= allowed;
    return (double)agreeing >= LEAST_AGREEING * (double)count;
}

static bool compare_one(Verdict *verdict, const char *name, const Array *got, Array want,
                        Error *error) {
    if (!got || !shape_equal(got->shape, want.shape))
        return fail(error, ERROR_RUN, "`%s` has the shape %s, and in %s %s", name,
                    got ? shape_text(got->shape).text : "of nothing", verdict->standard,
                    shape_text(want.shape).text);
    double difference = relative_difference(*got, want), tolerance = verdict->checks->tolerance;
    verdict->worst = fmax(verdict->worst, difference);
    if (difference <= tolerance) return true;
    if (verdict->may_jump && isfinite(difference) && mostly_agree(*got, want, tolerance))
        return verdict->has_jumped = true;
    fail(error, ERROR_RUN, "`%s` differs from that of %s by %.1e of its norm", name,
         verdict->standard, difference);
    return error_hint(error, "export.tolerance, which is %g, says how much is accepted", tolerance);
}

bool verdict_compare(Verdict *verdict, ArrayList inputs, ArrayList got, ArrayList want,
                     Error *error) {
    Shape shape = inputs.count ? inputs.items[0].array.shape : (Shape){0};
    if (!strings_contain(verdict->shapes, shape_text(shape).text))
        PUSH(verdict->arena, &verdict->shapes, str_copy(verdict->arena, shape_text(shape).text));
    for (int i = 0; i < want.count; i++)
        if (!compare_one(verdict, want.items[i].name, array_find(got, want.items[i].name),
                         want.items[i].array, error))
            return error_context(error, "%s is not kept: in %s, for an input of %s", verdict->path,
                                 verdict->runner, shape_text(shape).text);
    return true;
}

bool verdict_affords(Verdict *verdict, int64_t bytes) {
    int64_t limit = verdict->checks->memory_limit;
    if (!limit || bytes <= limit) return true;
    verdict->skipped =
        str_format(verdict->arena, "running it would take about %s, and memory_limit is %s",
                   bytes_text(bytes).text, bytes_text(limit).text);
    return false;
}

const char *onnx_pending_path(const OnnxPending *pending) {
    return pending->draft->readable;
}

bool onnx_keep(const OnnxPending *pending, Error *error) {
    const Verdict *verdict = &pending->verdict;
    if (!draft_commit(pending->draft, error)) return false;
    if (!verdict->shapes.count) {
        if (verdict->skipped) log_warning("it is not verified: %s", verdict->skipped);
        return true;
    }
    log_info("verified with %s: it differs from %s by %.1e of the norm, on inputs of %s",
             verdict->runner, verdict->standard, verdict->worst,
             str_join(verdict->arena, verdict->shapes, " and "));
    if (verdict->has_jumped)
        log_warning("a few values round or are chosen the other way; all else agrees");
    else if (verdict->worst > USUAL_DIFFERENCE)
        log_warning("that is more than the usual %g, so the model is sensitive to rounding",
                    USUAL_DIFFERENCE);
    if (verdict->rounding > 0)
        log_info("that is with float16 weights in both, which move the outputs by %.1e of the norm",
                 verdict->rounding);
    if (verdict->skipped) log_warning("a further run was left out: %s", verdict->skipped);
    if (verdict->unchecked) log_info("%s", verdict->unchecked);
    return true;
}
