// Holds an op's gradient, expansion and device kernel to its C kernel, on random inputs.
#include "core/plugin/op_check.h"

#include "core/base/log.h"
#include "core/base/random.h"
#include "core/graph/autodiff.h"
#include "core/plugin/kinds/op.h"

#include <float.h>
#include <inttypes.h>

// Each element that is probed runs the whole kernel several times.
enum { FEWEST_PROBES = 16, MOST_PROBES = 256, ELEMENTS_IN_ALL = 1 << 24 };
static const double value_tolerance = 1e-3, gradient_tolerance = 5e-3;

typedef struct {
    Arena *arena;
    const PluginOp *op;
    OpUse use;
    Device *device;
    Error *refusal; // the C kernel's
    Array inputs[KILN_MAX_INPUTS];
    double step;                      // the longest by which an input is moved
    Array output;                     // the C kernel's
    Array seed;                       // the gradient is that of the sum of seed * output
    Array moved;                      // the output for other inputs
    Array computed, expanded;         // the output on the device, and by the expansion
    Array gradients[KILN_MAX_INPUTS]; // without data where the op gives none
} Trial;

static void fill(Array array, uint64_t key, double low, double high) {
    for (int64_t i = 0; i < shape_count(array.shape); i++)
        ((float *)array.data)[i] = (float)(low + (high - low) * random_uniform(key, (uint64_t)i));
}

static double largest_size(Array array) {
    double largest = 0;
    for (int64_t i = 0; i < shape_count(array.shape); i++) {
        double size = fabs(array_get(array, i));
        largest = isfinite(size) ? fmax(largest, size) : INFINITY;
    }
    return largest;
}

// No step leads out of the range. Indices are 0, the one value that is sure to be in range.
static bool draw_between(Trial *trial, double low, double high) {
    double step = trial->step = (high - low) / 40;
    for (int i = 0; i < trial->op->described->input_count; i++)
        if (!trial->use.is_index[i])
            fill(trial->inputs[i], (uint64_t)i + 1, low + step, high - step);
    *trial->refusal = (Error){0};
    plugin_op_run(&trial->use.call, trial->inputs, trial->output, trial->refusal);
    return isfinite(largest_size(trial->output));
}

static bool fail_on_inputs(const Trial *trial, Error *error) {
    if (failed(trial->refusal))
        fail(error, ERROR_CONFIG, "on random inputs, %s", trial->refusal->message);
    fail(error, ERROR_CONFIG, "its kernel is not finite on random inputs");
    return error_hint(error, "say with check_low and check_high which inputs it takes");
}

static bool draw_inputs(Trial *trial, Error *error) {
    const KilnOp *op = trial->op->described;
    for (int i = 0; i < op->input_count; i++)
        trial->inputs[i] = array_new(trial->arena, DTYPE_F32, trial->use.inputs[i]);
    Array *outputs[] = {&trial->output, &trial->seed, &trial->moved};
    for (int i = 0; i < COUNT_OF(outputs); i++)
        *outputs[i] = array_new(trial->arena, DTYPE_F32, trial->use.output);
    fill(trial->seed, 0, 0.5, 1.5);
    if (op->check_low < op->check_high
            ? draw_between(trial, op->check_low, op->check_high)
            : draw_between(trial, -2, 2) || draw_between(trial, 0.1, 0.9))
        return true;
    return fail_on_inputs(trial, error);
}

static Tensor read_array(Trial *trial, Graph *graph, Store *store, Array array, Error *error) {
    const char *name = str_format(trial->arena, "input %d", store->variables.count);
    Variable *variable = store_add(store, (Variable){name, DTYPE_F32, array.shape});
    device_upload(trial->device, variable, array, error);
    return k_read(graph, variable);
}

static bool checks_gradient(const Trial *trial) {
    const KilnOp *op = trial->op->described;
    return (op->gradient || op->expand) && !op->surrogate_gradient && !trial->use.is_backward;
}

// Runs the op, its expansion and its gradient on the device.
static bool run_graph(Trial *trial, Error *error) {
    const KilnOp *op = trial->op->described;
    Graph *graph = graph_new(trial->arena);
    Store *store = store_new(trial->arena, 0);
    Tensor inputs[KILN_MAX_INPUTS], results[2 + KILN_MAX_INPUTS] = {0};
    Array *arrays[COUNT_OF(results)] = {&trial->computed, &trial->expanded};
    for (int i = 0; i < op->input_count; i++) {
        inputs[i] = read_array(trial, graph, store, trial->inputs[i], error);
        arrays[2 + i] = &trial->gradients[i];
    }
    results[0] = graph_add(graph, &trial->op->op, inputs, op->input_count, &trial->use.call);
    if (!graph_check(graph, error)) return false;
    if (op->expand) trial->op->op.expand(results[0], &results[1]);
    if (checks_gradient(trial))
        k_gradients(k_mul(results[0], read_array(trial, graph, store, trial->seed, error)), inputs,
                    op->input_count, results + 2);
    Variable *outputs[COUNT_OF(results)] = {0};
    for (int i = 0; i < COUNT_OF(results); i++)
        if (results[i])
            outputs[i] = k_output(store, str_format(trial->arena, "result %d", i), results[i]);
    Plan *plan = failed(error) ? NULL : plan_compile(trial->arena, trial->device, graph, error);
    if (!plan || !plan_run(plan, error)) return false;
    for (int i = 0; i < COUNT_OF(results) && !failed(error); i++)
        if (outputs[i]) device_fetch(trial->device, trial->arena, outputs[i], arrays[i], error);
    return !failed(error);
}

static bool check_values(const Trial *trial, Array given, const char *giver, Error *error) {
    double floor = 1e-2 * largest_size(trial->output) + FLT_MIN;
    for (int64_t i = 0; given.data && i < shape_count(given.shape); i++) {
        double got = array_get(given, i), wanted = array_get(trial->output, i);
        if (!(fabs(got - wanted) <= value_tolerance * (fabs(wanted) + floor)))
            return fail(error, ERROR_CONFIG,
                        "%s gives %g for element %" PRId64 " of %s, but its C kernel gives %g",
                        giver, got, i, shape_text(given.shape).text, wanted);
    }
    return true;
}

// The slope from the element's value plus `before` to that plus `after`, both in units of the
// longest step. Outputs that stay as they are cancel exactly.
static double difference(const Trial *trial, float *element, double before, double after) {
    float original = *element;
    float ends[] = {(float)(original + before * trial->step),
                    (float)(original + after * trial->step)};
    const float *seed = trial->seed.data, *output = trial->output.data, *moved = trial->moved.data;
    double change = 0;
    for (int end = 0; end < 2; end++) {
        *element = ends[end];
        plugin_op_run(&trial->use.call, trial->inputs, trial->moved, trial->refusal);
        for (int64_t i = 0, count = shape_count(trial->moved.shape); i < count; i++)
            change += (end ? 1 : -1) * seed[i] * ((double)moved[i] - output[i]);
    }
    *element = original;
    return change / ((double)ends[1] - ends[0]);
}

typedef struct {
    double slope, doubt;
} Estimate;

// What rounding can hide: that of all the outputs which a long step moves, or else of the largest.
static double hidden_change(const Trial *trial, float *element) {
    difference(trial, element, -1, 1);
    const float *output = trial->output.data, *moved = trial->moved.data;
    double total = 0;
    for (int64_t i = 0, count = shape_count(trial->moved.shape); i < count; i++)
        if (moved[i] != output[i]) total += fabsf(output[i]);
    return FLT_EPSILON * (total ? total : largest_size(trial->output));
}

// Steps of about that length disagree by as much as curvature and rounding cost, unless they are so
// short that the kernel's sums round them all away alike.
static Estimate estimate(const Trial *trial, float *element, double length, double hidden) {
    enum { STEPS = 5 };
    double sum = 0, least = INFINITY, most = -INFINITY;
    for (int i = 0; i < STEPS; i++) {
        double step = length * (1 - 0.1 * i), slope = difference(trial, element, -step, step);
        sum += slope;
        least = fmin(least, slope);
        most = fmax(most, slope);
    }
    return (Estimate){sum / STEPS, 4 * (most - least) + hidden / (length * trial->step)};
}

static bool is_near(double claimed, Estimate found, double floor) {
    return fabs(claimed - found.slope) <=
           gradient_tolerance * (fabs(found.slope) + floor) + found.doubt;
}

// A kink may lie close by, and a long sum rounds coarsely. So any one difference may bear the claim
// out, and only the surest estimate can refute it.
static bool has_slope(const Trial *trial, float *element, double claimed, double floor,
                      double *slope) {
    static const double spans[][2] = {{-0.1, 0.1}, {-1, 1}, {-0.01, 0.01}, {0, 0.01}, {-0.01, 0}};
    static const double lengths[] = {1, 0.1, 0.01, 0.001};
    for (int i = 0; i < COUNT_OF(spans); i++)
        if (is_near(claimed, (Estimate){difference(trial, element, spans[i][0], spans[i][1])},
                    floor))
            return true;
    double hidden = hidden_change(trial, element);
    Estimate surest = {NAN, INFINITY};
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        Estimate found = estimate(trial, element, lengths[i], hidden);
        if (found.doubt < surest.doubt) surest = found;
    }
    *slope = surest.slope;
    return is_near(claimed, surest, floor);
}

static bool check_gradient(const Trial *trial, int input, Error *error) {
    Array values = trial->inputs[input], gradient = trial->gradients[input];
    if (trial->use.is_index[input] || (!gradient.data && !trial->use.is_learned[input]))
        return true;
    int64_t count = shape_count(values.shape);
    int64_t probes = ELEMENTS_IN_ALL / (count + shape_count(trial->output.shape));
    probes = min_i64(count, max_i64(FEWEST_PROBES, min_i64(probes, MOST_PROBES)));
    double floor = gradient.data ? 2e-2 * largest_size(gradient) : 0;
    if (!isfinite(floor))
        return fail(error, ERROR_CONFIG, "its gradient for input %d is not finite", input);
    for (int64_t probe = 0; probe < probes; probe++) {
        int64_t index = random_permute((uint64_t)input, probe, count);
        double claimed = gradient.data ? array_get(gradient, index) : 0, slope = 0;
        if (has_slope(trial, (float *)values.data + index, claimed, floor, &slope)) continue;
        if (failed(trial->refusal)) return fail_on_inputs(trial, error);
        if (!gradient.data) {
            fail(error, ERROR_CONFIG, "it gives no gradient for input %d, which is learned", input);
            return error_hint(error, "set grads[%d], or pass that input through kiln_detach",
                              input);
        }
        fail(error, ERROR_CONFIG,
             "its gradient is wrong: for element %" PRId64
             " of input %d, which is %g, it gives %g, but finite differences give %g",
             index, input, array_get(values, index), claimed, slope);
        return error_hint(error, "mend `gradient`, or set surrogate_gradient if that is meant");
    }
    return true;
}

static bool check_use(Arena *arena, const PluginOp *op, OpUse use, Device *device, Error *error) {
    Trial *trial = &(Trial){arena, op, use, device, NEW(arena, Error)};
    if (!draw_inputs(trial, error) || !run_graph(trial, error) ||
        !check_values(trial, trial->computed,
                      device_own_memory(device) ? "its CUDA kernel" : "a second run", error) ||
        !check_values(trial, trial->expanded, "its expansion", error))
        return false;
    for (int i = 0; i < op->described->input_count && checks_gradient(trial); i++)
        if (!check_gradient(trial, i, error)) return false;
    return true;
}

static bool check_op(Arena *arena, const PluginOp *op, Device *device, Error *error) {
    const KilnOp *described = op->described;
    bool is_forward = false;
    for (int i = 0; i < op->uses.count; i++) {
        is_forward |= !op->uses.items[i].is_backward;
        if (!check_use(arena, op, op->uses.items[i], device, error)) return false;
    }
    const char *name = described->name;
    if (!op->uses.count)
        log_info("the op %s is not tested, since this config does not apply it", name);
    else if (is_forward && described->surrogate_gradient)
        log_info("the op %s has a surrogate gradient, which is not tested", name);
    else if (is_forward && (described->gradient || described->expand))
        log_info("the gradient of the op %s agrees with finite differences", name);
    if (op->uses.count && described->cuda && device_own_memory(device))
        log_info("the op %s gives the same on %s as its C kernel", name, device_name(device));
    return true;
}

bool plugin_ops_check(Arena *arena, const Config *config, Device *device, Error *error) {
    const Value *entries = value_get(config->tree, PLUGINS_KEY);
    for (int i = 0; entries && i < entries->children.count; i++) {
        const Value *entry = entries->children.items[i];
        const KilnPlugin *plugin = library_find(value_get(entry, PLUGIN_DIGEST_KEY)->text);
        for (int j = 0; j < plugin->ops.count; j++) {
            const PluginOp *op = plugin->ops.items[j];
            Error *problem = NEW(arena, Error);
            if (check_op(arena, op, device, problem)) continue;
            fail_at(error, entry->origin, "the op %s: %s", op->op.name, problem->message);
            return error_hint(error, "%s", problem->hint);
        }
    }
    return true;
}
