// Convolution in its three directions, as contractions over a padded, channels-last image. No
// patch is ever copied: the micro-kernel reads them in place through its offset tables.
#include "backends/cpu/kernels/contraction.h"

// The second operand is the filter, or the response if the result is the filter.
enum { IMAGE, SECOND, BIAS };

typedef struct {
    Kernel kernel;
    // The first input as the contractions see it: itself, or a padded copy in scratch memory.
    View image;
    bool copies;
    int64_t before[2]; // the padding above it and to its left
    int64_t work_offset;
    LIST(ContractionPlan *) plans;
} Conv;

static void pad_row(const Conv *conv, const View *x, float *to, int64_t sample, int64_t y) {
    int64_t channels = x->shape.dims[1], width = x->shape.dims[3];
    int64_t left = conv->before[1] * channels, length = conv->image.strides[2];
    if (y < 0 || y >= x->shape.dims[2]) {
        memset(to, 0, (size_t)length * sizeof *to);
        return;
    }
    memset(to, 0, (size_t)left * sizeof *to);
    memset(to + left + width * channels, 0,
           (size_t)(length - left - width * channels) * sizeof *to);
    const float *from = (const float *)x->data + sample * x->strides[0] + y * x->strides[2];
    memcpy(to + left, from, (size_t)(width * channels) * sizeof *to);
}

static void pad_part(void *context, int part, int parts) {
    const Job *job = context;
    const Conv *conv = (const Conv *)job->kernel;
    int64_t height = conv->image.shape.dims[2];
    Range rows = share_of(conv->image.shape.dims[0] * height, part, parts);
    for (int64_t row = rows.first; row < rows.end; row++)
        pad_row(conv, &job->views[IMAGE], (float *)job->scratch + row * conv->image.strides[2],
                row / height, row % height - conv->before[0]);
}

static void run_conv(const Job *job) {
    const Conv *conv = (const Conv *)job->kernel;
    const Cpu *cpu = job->kernel->cpu;
    int inputs = job->kernel->instruction->input_count;
    Operands operands = {
        .a = conv->copies ? (void *)job->scratch : job->views[IMAGE].data,
        .b = job->views[SECOND].data,
        .bias = inputs > BIAS ? job->views[BIAS].data : NULL,
        .c = job->views[inputs].data,
        .scratch = job->scratch + conv->work_offset,
        .adds = job->adds,
    };
    const int64_t *dims = conv->image.shape.dims;
    if (conv->copies)
        job_share(job, parts_for(cpu, dims[0] * dims[2], shape_count(conv->image.shape) / 4),
                  pad_part);
    for (int i = 0; i < conv->plans.count; i++) {
        const ContractionPlan *plan = conv->plans.items[i];
        contraction_run(plan, operands);
        if (plan->of.b_packed) operands.b += contraction_packed_floats(cpu, &plan->of);
    }
}

static Conv *conv_new(const Cpu *cpu, Arena *arena, Instruction *instruction, const int *before,
                      const int *after) {
    Conv *conv = NEW(arena, Conv);
    *conv = (Conv){
        {run_conv, cpu, instruction}, instruction->views[0], .before = {before[0], before[1]}};
    View *image = &conv->image;
    conv->copies = before[0] || before[1] || after[0] || after[1];
    if (!conv->copies) return conv;
    for (int axis = 0; axis < 2; axis++)
        image->shape.dims[2 + axis] += (int64_t)before[axis] + after[axis];
    strides_dense(image->shape, (int[]){0, 2, 3, 1}, image->strides);
    reserve_scratch(instruction, shape_count(image->shape) * (int64_t)sizeof(float));
    conv->work_offset = instruction->scratch.bytes;
    return conv;
}

// The contractions run one after another, and share their scratch memory.
static void conv_add(Conv *conv, Arena *arena, Instruction *instruction,
                     const Contraction *contraction) {
    ContractionPlan *plan = contraction_plan(conv->kernel.cpu, arena, contraction);
    PUSH(arena, &conv->plans, plan);
    conv->kernel.parts = (int)max_i64(conv->kernel.parts, plan->part_count);
    instruction->scratch.bytes =
        max_i64(instruction->scratch.bytes, conv->work_offset + plan->scratch_bytes);
}

// Rows are output pixels, and the depth runs over taps and input channels.
static Kernel *prepare_conv(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    const Convolution *geometry = instruction->attributes;
    Conv *conv = conv_new(cpu, arena, instruction, geometry->pad_before, geometry->pad_after);
    const View *filter = &instruction->views[1], *response = instruction_results(instruction);
    const int64_t *x = conv->image.strides, *w = filter->strides, *y = response->strides;
    int64_t inputs = filter->shape.dims[1], outputs = filter->shape.dims[0] / geometry->groups;

    Contraction product = {.columns = outputs,
                           .b_column_stride = w[0],
                           .bias_batch_stride = outputs,
                           .fills_c = true,
                           .b_packed = true};
    extent_add(&product.batch, geometry->groups, inputs * x[1], outputs * w[0], outputs);
    extent_add(&product.rows, response->shape.dims[0], x[0], 0, y[0]);
    for (int i = 0; i < 2; i++) {
        extent_add(&product.rows, response->shape.dims[2 + i], geometry->stride[i] * x[2 + i], 0,
                   y[2 + i]);
        extent_add(&product.depth, filter->shape.dims[2 + i], geometry->dilation[i] * x[2 + i],
                   w[2 + i], 0);
    }
    extent_add(&product.depth, inputs, x[1], w[1], 0);
    conv_add(conv, arena, instruction, &product);
    return &conv->kernel;
}

// Rows are taps and input channels, and the depth runs over output pixels.
static Kernel *prepare_conv_filter_grad(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    const Convolution *geometry = &((const FilterGradient *)instruction->attributes)->convolution;
    Conv *conv = conv_new(cpu, arena, instruction, geometry->pad_before, geometry->pad_after);
    const View *response = &instruction->views[1], *filter = instruction_results(instruction);
    const int64_t *x = conv->image.strides, *w = filter->strides, *y = response->strides;
    int64_t inputs = filter->shape.dims[1], outputs = filter->shape.dims[0] / geometry->groups;

    Contraction product = {
        .columns = outputs, .b_column_stride = y[1], .bias_batch_stride = outputs, .fills_c = true};
    extent_add(&product.batch, geometry->groups, inputs * x[1], outputs * y[1], outputs);
    extent_add(&product.depth, response->shape.dims[0], x[0], y[0], 0);
    for (int i = 0; i < 2; i++) {
        extent_add(&product.depth, response->shape.dims[2 + i], geometry->stride[i] * x[2 + i],
                   y[2 + i], 0);
        extent_add(&product.rows, filter->shape.dims[2 + i], geometry->dilation[i] * x[2 + i], 0,
                   w[2 + i]);
    }
    extent_add(&product.rows, inputs, x[1], 0, w[1]);
    conv_add(conv, arena, instruction, &product);
    return &conv->kernel;
}

// Along one axis of a transposed convolution, the outputs `phase`, `phase + stride`, ... all use
// the same taps: output i takes tap first_tap + t * tap_step from input first_input + i - t *
// input_step.
typedef struct {
    int64_t outputs, taps, first_tap, tap_step, first_input, input_step;
} Phase;

static Phase phase_of(const Instruction *instruction, int axis, int64_t phase) {
    const Convolution *geometry = instruction->attributes;
    int64_t stride = geometry->stride[axis], dilation = geometry->dilation[axis];
    int64_t length = instruction_results(instruction)->shape.dims[2 + axis];
    Phase result = {.outputs = ceil_div(length - phase, stride)};
    for (int64_t tap = 0; tap < instruction->views[1].shape.dims[2 + axis]; tap++) {
        int64_t position = phase + geometry->pad_before[axis] - tap * dilation;
        if (position % stride) continue;
        if (result.taps == 0) {
            result.first_tap = tap;
            result.first_input = position / stride;
        } else if (result.taps == 1) {
            result.tap_step = tap - result.first_tap;
            result.input_step = result.first_input - position / stride;
        }
        result.taps++;
    }
    return result;
}

static int64_t phase_count(const Instruction *instruction, int axis) {
    const Convolution *geometry = instruction->attributes;
    return min_i64(geometry->stride[axis], instruction_results(instruction)->shape.dims[2 + axis]);
}

// Rows are the output pixels of one phase, and the depth runs over its taps and the input channels.
static Contraction phase_product(const Conv *conv, Index phases) {
    const Instruction *instruction = conv->kernel.instruction;
    const Convolution *geometry = instruction->attributes;
    const View *filter = &instruction->views[1], *result = instruction_results(instruction);
    const int64_t *x = conv->image.strides, *w = filter->strides, *y = result->strides;
    int64_t inputs = filter->shape.dims[0] / geometry->groups, outputs = filter->shape.dims[1];

    Contraction product = {.columns = outputs,
                           .b_column_stride = w[1],
                           .bias_batch_stride = outputs,
                           .fills_c = geometry->stride[0] == 1 && geometry->stride[1] == 1,
                           .b_packed = true};
    extent_add(&product.batch, geometry->groups, inputs * x[1], inputs * w[0], outputs);
    extent_add(&product.rows, result->shape.dims[0], x[0], 0, y[0]);
    for (int i = 0; i < 2; i++) {
        Phase phase = phase_of(instruction, i, phases.at[i]);
        extent_add(&product.rows, phase.outputs, phase.taps ? x[2 + i] : 0, 0,
                   geometry->stride[i] * y[2 + i]);
        extent_add(&product.depth, phase.taps, -phase.input_step * x[2 + i],
                   phase.tap_step * w[2 + i], 0);
        product.offsets[OPERAND_A] += (phase.first_input + conv->before[i]) * x[2 + i];
        product.offsets[OPERAND_B] += phase.first_tap * w[2 + i];
        product.offsets[OPERAND_C] += phases.at[i] * y[2 + i];
    }
    extent_add(&product.depth, inputs, x[1], w[0], 0);
    return product;
}

static Kernel *prepare_conv_transpose(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    int before[2] = {0}, after[2] = {0};
    for (int axis = 0; axis < 2; axis++) {
        for (int64_t i = 0; i < phase_count(instruction, axis); i++) {
            Phase phase = phase_of(instruction, axis, i);
            if (!phase.taps) continue;
            before[axis] =
                (int)max_i64(before[axis], (phase.taps - 1) * phase.input_step - phase.first_input);
            after[axis] = (int)max_i64(after[axis], phase.first_input + phase.outputs -
                                                        instruction->views[0].shape.dims[2 + axis]);
        }
    }
    Conv *conv = conv_new(cpu, arena, instruction, before, after);
    FOR_INDEX(phases, SHAPE(phase_count(instruction, 0), phase_count(instruction, 1))) {
        Contraction product = phase_product(conv, phases);
        conv_add(conv, arena, instruction, &product);
    }
    return &conv->kernel;
}

// The contractions that will read the packed filter say how to pack it.
static const Conv *rehearse(const Cpu *cpu, Arena *arena, const Instruction *served) {
    return (const Conv *)served->method->prepare(cpu, arena,
                                                 arena_copy(arena, served, sizeof *served));
}

typedef struct {
    Kernel kernel;
    const Conv *conv;
} FilterPacking;

static void run_pack(const Job *job) {
    const Conv *conv = ((const FilterPacking *)job->kernel)->conv;
    float *to = job->views[1].data;
    for (int i = 0; i < conv->plans.count; i++) {
        const Contraction *product = &conv->plans.items[i]->of;
        contraction_pack(job->kernel->cpu, product, job->views[0].data, to);
        to += contraction_packed_floats(job->kernel->cpu, product);
    }
}

static Kernel *prepare_pack(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    FilterPacking packing = {{run_pack, cpu, instruction},
                             rehearse(cpu, arena, instruction->attributes)};
    return arena_copy(arena, &packing, sizeof packing);
}

static bool adopt_with_packing(const Cpu *cpu, Arena *arena, Instruction instruction,
                               Schedule *to) {
    static const Method pack_method = {.prepare = prepare_pack};
    const Conv *conv = rehearse(cpu, arena, &instruction);
    int64_t floats = 0;
    for (int i = 0; i < conv->plans.count; i++)
        floats += contraction_packed_floats(cpu, &conv->plans.items[i]->of);
    PUSH(arena, to,
         stage_new(arena, &op_pack, &pack_method, &instruction, SECOND, max_i64(floats, 1)));
    PUSH(arena, to, instruction);
    return true;
}

void cut_convolution(const Cpu *cpu, const Instruction *instruction, RowCut *cut) {
    int result = instruction->input_count;
    bool makes_filter = instruction->op == &op_conv_filter_grad;
    int other = makes_filter ? SECOND : result, filter = makes_filter ? result : SECOND;
    cut->axes[IMAGE] = cut->axes[other] = 0;
    const int64_t *dims =
        instruction->views[instruction->op == &op_conv_transpose ? IMAGE : other].shape.dims;
    cut->least_rows =
        ceil_div(contraction_least_rows(cpu, instruction->locations[filter].buffer->bytes),
                 dims[2] * dims[3]);
}

const Method conv_method = {adopt_with_packing, cut_convolution, prepare_conv};
const Method conv_transpose_method = {adopt_with_packing, cut_convolution, prepare_conv_transpose};
const Method conv_filter_grad_method = {NULL, cut_convolution, prepare_conv_filter_grad};
