// Moves a frame by each step, with torchvision's rounding.
#include "core/formats/image/frame.h"

#include "core/base/random.h"

#include <math.h>

static const char *const step_names[] = {"resize", "cover", "center_crop"};

json_t *framing_to_json(const Framing *framing) {
    json_t *steps = json_array();
    for (const FrameStep *step = framing->steps; step < framing->steps + framing->count; step++) {
        json_t *json = json_pack("{s:s, s:[i, i]}", "step", step_names[step->type], "size",
                                 step->size[0], step->size[1]);
        if (step->type != FRAME_CENTER_CROP)
            json_object_set_new(json, "interpolation",
                                json_string(step->bicubic ? "bicubic" : "bilinear"));
        json_array_append_new(steps, json);
    }
    return steps;
}

bool framing_from_json(const json_t *json, Framing *framing) {
    if (!json_is_array(json) || json_array_size(json) > MOST_FRAME_STEPS) return false;
    *framing = (Framing){(int)json_array_size(json)};
    for (int i = 0; i < framing->count; i++) {
        FrameStep *step = &framing->steps[i];
        const char *name, *interpolation = "";
        if (json_unpack(json_array_get(json, (size_t)i), "{s:s, s:[i, i], s?s}", "step", &name,
                        "size", &step->size[0], &step->size[1], "interpolation",
                        &interpolation) != 0)
            return false;
        while (step->type < FRAME_CENTER_CROP && !str_equal(name, step_names[step->type]))
            step->type++;
        step->bicubic = str_equal(interpolation, "bicubic");
        if (!str_equal(name, step_names[step->type]) || step->size[0] < 1 || step->size[1] < 1)
            return false;
    }
    return true;
}

// A step sees only what the steps before it have kept.
static void forget_outside(FrameAxis *axis) {
    axis->low = fmax(axis->low, axis->start);
    axis->high = fmin(axis->high, axis->start + axis->size * axis->step);
}

static void resize(Frame *frame, const int *size) {
    for (int a = 0; a < 2; a++) {
        FrameAxis *axis = &frame->axes[a];
        forget_outside(axis);
        axis->canvas[0] = axis->start;
        axis->canvas[1] = axis->start + axis->size * axis->step;
        axis->blends_padding =
            frame->pad_mode == PAD_CONSTANT &&
            fmax(axis->low - axis->canvas[0], axis->canvas[1] - axis->high) > axis->step / 2;
        axis->step *= (double)axis->size / size[a];
        axis->size = size[a];
    }
}

static void crop(FrameAxis *axis, double offset, int size) {
    forget_outside(axis);
    axis->start += offset * axis->step;
    axis->size = size;
}

static void cover(Frame *frame, const int *size) {
    int64_t height = frame->axes[0].size, width = frame->axes[1].size;
    resize(frame, (int[]){(int)min_i64(max_i64(size[0], size[1] * height / width), INT32_MAX),
                          (int)min_i64(max_i64(size[1], size[0] * width / height), INT32_MAX)});
}

static void center_crop(FrameAxis *axis, int size) {
    int spare = axis->size - size;
    crop(axis, spare < 0 ? trunc(spare / 2.0) : nearbyint(spare / 2.0), size);
}

static void random_crop(FrameAxis *axis, int size, int padding, double fraction) {
    double spare = (double)axis->size + 2 * padding - size;
    crop(axis, floor(fraction * (fabs(spare) + 1)) + fmin(spare, 0) - padding, size);
}

static double between(const double *ends, double fraction) {
    return ends[0] + (ends[1] - ends[0]) * fraction;
}

// Ten tries for a box that fits; then the largest central one whose proportions are allowed.
static void random_box(Frame *frame, const FrameStep *step, uint64_t key) {
    double height = frame->axes[0].size, width = frame->axes[1].size;
    for (uint64_t draw = 0; draw < 40; draw += 4) {
        double area = height * width * between(step->scale, random_uniform(key, draw));
        double ratio = exp(between((double[]){log(step->ratio[0]), log(step->ratio[1])},
                                   random_uniform(key, draw + 1)));
        double box[] = {nearbyint(sqrt(area / ratio)), nearbyint(sqrt(area * ratio))};
        if (box[0] < 1 || box[0] > height || box[1] < 1 || box[1] > width) continue;
        for (int a = 0; a < 2; a++)
            random_crop(&frame->axes[a], (int)box[a], 0,
                        random_uniform(key, draw + 2 + (uint64_t)a));
        return;
    }
    double box[] = {fmin(height, nearbyint(width / step->ratio[0])),
                    fmin(width, nearbyint(height * step->ratio[1]))};
    for (int a = 0; a < 2; a++)
        crop(&frame->axes[a], floor((frame->axes[a].size - box[a]) / 2), (int)fmax(box[a], 1));
}

static void take_step(Frame *frame, const FrameStep *step, uint64_t key) {
    frame->bicubic |= step->bicubic;
    if (step->type == FRAME_RANDOM_RESIZED_CROP) random_box(frame, step, key);
    if (step->type == FRAME_RANDOM_RESIZED_CROP || step->type == FRAME_RESIZE)
        resize(frame, step->size);
    if (step->type == FRAME_COVER) cover(frame, step->size);
    if (step->type == FRAME_RANDOM_CROP) frame->pad_mode = step->pad_mode;
    for (int a = 0; a < 2; a++) {
        if (step->type == FRAME_CENTER_CROP) center_crop(&frame->axes[a], step->size[a]);
        if (step->type == FRAME_RANDOM_CROP)
            random_crop(&frame->axes[a], step->size[a], step->padding[a],
                        random_uniform(key, (uint64_t)a));
    }
}

Frame frame_place(const Framing *framing, int height, int width, uint64_t key) {
    Frame frame = {{{0, 1, 0, height, height}, {0, 1, 0, width, width}}, {height, width}};
    for (int i = 0; i < framing->count; i++)
        take_step(&frame, &framing->steps[i], random_derive(key, (uint64_t)i));
    return frame;
}

Frame frame_invert(const Frame *frame) {
    Frame inverse = {.source = {frame->axes[0].size, frame->axes[1].size}};
    for (int a = 0; a < 2; a++) {
        FrameAxis axis = frame->axes[a];
        inverse.axes[a] =
            (FrameAxis){-axis.start / axis.step, 1 / axis.step, 0, axis.size, frame->source[a]};
    }
    return inverse;
}

bool frame_is_padded(const Frame *frame) {
    for (const FrameAxis *axis = frame->axes; axis < frame->axes + 2; axis++)
        if (fmax(axis->low - axis->start, axis->start + axis->size * axis->step - axis->high) >
            axis->step / 2)
            return true;
    return false;
}

double frame_detail(const Frame *frame) {
    return fmin(1, 1 / fmin(frame->axes[0].step, frame->axes[1].step));
}
