// Expands presets, settles the pictures' size, and derives what evaluation does.
#include "core/data/pipeline.h"

#include "core/base/random.h"
#include "core/config/yaml.h"
#include "core/data/labels.h"

enum { USUAL_SIZE = 224 };

// Evaluation sees this much of a picture that training sees random resized crops of.
static const double CENTRAL_SHARE = 0.875;

const Field pipeline_fields[] = {
    FIELD_PAIR(PipelineFields, image_size, auto,
               "of the pictures that the model gets; auto is what the transforms give, else the "
               "stored size, or 224 for photos",
               .min = 1, .max = 16384),
    FIELD_COMPONENTS(PipelineFields, transforms, &transform_kind, "[]",
                     "for training: a list, or one of the presets none, minimal, basic and strong"),
    FIELD_COMPONENTS(PipelineFields, val_transforms, &transform_kind, "[]",
                     "resizes and central crops for all else; by default, the central form of "
                     "those for training"),
    {0},
};

static const TransformType *type_of_transform(const Instance *transform) {
    return transform->type;
}

static bool expand_presets(Arena *arena, const Registry *registry, InstanceList written,
                           PresetContext context, InstanceList *transforms, Error *error) {
    for (int i = 0; i < written.count && !failed(error); i++) {
        Instance *transform = written.items[i];
        const TransformType *type = transform->type;
        if (!type->preset) PUSH(arena, transforms, transform);
        Value *list =
            type->preset ? yaml_parse(arena, "preset", type->preset(arena, context), error) : NULL;
        if (list) value_place(list, transform->origin);
        for (int j = 0; list && j < list->children.count; j++)
            PUSH(arena, transforms,
                 instantiate(arena, registry, &transform_kind, list->children.items[j],
                             transform->path, error));
    }
    return !failed(error);
}

// Sets `size` if the transforms state the one that they end with.
static void find_final_size(InstanceList transforms, int *size) {
    for (int i = transforms.count - 1; i >= 0 && !size[0]; i--) {
        const TransformType *type = transforms.items[i]->type;
        if (!type->frame) continue;
        FrameStep step = type->frame(transforms.items[i]->self);
        if (step.type != FRAME_COVER) memcpy(size, step.size, sizeof step.size);
        return;
    }
}

// A lone `resize: 128` is followed by a central crop of that size.
static void settle_size(const PipelineFields *fields, PipelineSource source, int *size) {
    size[0] = (int)fields->image_size.height;
    size[1] = (int)fields->image_size.width;
    find_final_size(fields->transforms, size);
    find_final_size(fields->val_transforms, size);
    for (int i = 0; i < fields->transforms.count && !size[0]; i++) {
        const TransformType *type = fields->transforms.items[i]->type;
        if (type->frame)
            memcpy(size, type->frame(fields->transforms.items[i]->self).size, 2 * sizeof *size);
    }
    int usual = source.usual_size ? source.usual_size : USUAL_SIZE;
    for (int a = 0; a < 2; a++)
        if (!size[a]) size[a] = source.stored ? source.stored[a] : usual;
}

static void add_step(Framing *framing, FrameStepType type, const int *size, bool bicubic) {
    framing->steps[framing->count++] = (FrameStep){type, {size[0], size[1]}, bicubic};
}

static bool same_size(const int *a, const int *b) {
    return a[0] == b[0] && a[1] == b[1];
}

// Ends the steps at the size, with a resize and a central crop where they leave that open.
static bool frame_by(InstanceList transforms, const int *size, const int *stored, Framing *framing,
                     Error *error) {
    const Instance *last = NULL;
    for (int i = 0; i < transforms.count; i++) {
        if (!type_of_transform(transforms.items[i])->frame) continue;
        last = transforms.items[i];
        if (framing->count == MOST_FRAME_STEPS / 2 - 1)
            return instance_fail(last, NULL, error, "a list can have at most %d resizes and crops",
                                 framing->count);
        FrameStep *step = &framing->steps[framing->count++];
        *step = type_of_transform(last)->frame(last->self);
        if (!step->size[0]) memcpy(step->size, size, sizeof step->size);
    }
    if (!last && stored && same_size(stored, size)) return true;
    if (!last) add_step(framing, FRAME_COVER, size, false);
    if (framing->steps[framing->count - 1].type == FRAME_COVER)
        add_step(framing, FRAME_CENTER_CROP, size, false);
    const int *final = framing->steps[framing->count - 1].size;
    if (same_size(final, size)) return true;
    instance_fail(last, "size", error, "gives pictures of %d x %d, but the dataset's are %d x %d",
                  final[0], final[1], size[0], size[1]);
    return error_hint(error, "leave it out, and set the dataset's image_size alone");
}

static Framing central_form(const Framing *training) {
    Framing central = {0};
    for (const FrameStep *step = training->steps; step < training->steps + training->count;
         step++) {
        if (step->type == FRAME_RANDOM_RESIZED_CROP) {
            if (central.count && central.steps[central.count - 1].type == FRAME_COVER)
                central.count--;
            int larger[] = {(int)lround(step->size[0] / CENTRAL_SHARE),
                            (int)lround(step->size[1] / CENTRAL_SHARE)};
            add_step(&central, FRAME_COVER, larger, step->bicubic);
        }
        add_step(&central, step->type < FRAME_CENTER_CROP ? step->type : FRAME_CENTER_CROP,
                 step->size, step->bicubic);
    }
    return central;
}

static bool check_fixed(InstanceList transforms, Error *error) {
    for (int i = 0; i < transforms.count; i++) {
        const TransformType *type = transforms.items[i]->type;
        if (type->frame && type->frame(transforms.items[i]->self).type <= FRAME_CENTER_CROP)
            continue;
        instance_fail(transforms.items[i], NULL, error, "%s is random, and evaluation is not",
                      type->component.name);
        return error_hint(error, "val_transforms takes resize and center_crop");
    }
    return true;
}

bool pipeline_make(Arena *arena, const Registry *registry, const PipelineFields *fields,
                   PipelineSource source, Pipeline *pipeline, Error *error) {
    const int *stored = source.stored;
    *pipeline = (Pipeline){0};
    int *size = pipeline->size;
    settle_size(fields, source, size);
    bool keeps_size = stored && same_size(stored, size);
    PresetContext context = {!keeps_size, source.has_classes, {size[0], size[1]}};
    InstanceList training = {0}, evaluation = {0};
    if (!expand_presets(arena, registry, fields->transforms, context, &training, error) ||
        !expand_presets(arena, registry, fields->val_transforms, context, &evaluation, error) ||
        !check_fixed(evaluation, error) ||
        !frame_by(training, size, stored, &pipeline->training, error) ||
        !frame_by(evaluation, size, stored, &pipeline->evaluation, error))
        return false;
    pipeline->typical = central_form(&pipeline->training);
    // Of a stored picture, a lone crop to its own size is an augmentation, but several steps zoom.
    bool is_left_whole = keeps_size && pipeline->training.count <= 1;
    if (!evaluation.count && !is_left_whole) pipeline->evaluation = pipeline->typical;

    bool only_shifts = keeps_size && pipeline->training.count == 1 &&
                       pipeline->training.steps[0].type == FRAME_RANDOM_CROP;
    if (only_shifts) pipeline->training.count = 0;
    for (int i = 0; i < training.count; i++) {
        const TransformType *type = training.items[i]->type;
        if (type->augment && (only_shifts || !type->frame))
            PUSH(arena, &pipeline->augmentations, training.items[i]);
    }
    return true;
}

static bool check_field(const Pipeline *pipeline, const Instance *dataset, const SampleField *field,
                        const SampleField *input, bool warps, Error *error) {
    bool frames = pipeline->training.count || pipeline->evaluation.count;
    bool is_mask = field->dtype == DTYPE_I32 && field->shape.rank == 2;
    if (field->shape.rank < 2 || (!frames && !warps) ||
        (field_moves_with(field, input) && (!frames || is_mask || field->is_image)))
        return true;
    instance_fail(dataset, "transforms", error, "`%s` is %s, which cannot be %s as the input is",
                  field->name, sample_field_text(field).text,
                  frames ? "resized or cropped" : "moved");
    return error_hint(error, "a mask holds integers, in the input's [height, width]");
}

bool pipeline_check(const Pipeline *pipeline, const Instance *dataset, const Signature *stored,
                    Error *error) {
    bool warps = false;
    for (int i = 0; i < pipeline->augmentations.count; i++) {
        const TransformType *type = pipeline->augmentations.items[i]->type;
        warps |= type->moves_pixels;
        if (type->mixes_labels && !labels_are_classes(stored))
            return instance_fail(pipeline->augmentations.items[i], NULL, error,
                                 "%s needs one label for each picture", type->component.name);
    }
    for (int i = 0; i < stored->count; i++)
        if (!check_field(pipeline, dataset, &stored->fields[i], signature_find(stored, "input"),
                         warps, error))
            return false;
    return true;
}

void pipeline_augment(const Pipeline *pipeline, Augmenter *batch) {
    batch->outside_label = pipeline->outside_label;
    for (int i = 0; i < batch->signature->count && pipeline->augmentations.count; i++)
        if (batch->signature->fields[i].is_image) batch->fields[i] = k_float(batch->fields[i]);
    for (int i = 0; i < pipeline->augmentations.count; i++) {
        const Instance *transform = pipeline->augmentations.items[i];
        Graph *graph = batch->counter->graph;
        Place outer = graph_enter(graph, (Place){transform->path, transform->component->name,
                                                 transform->origin, .phase = PHASE_BATCH});
        batch->stream = random_derive(str_hash("transforms"), (uint64_t)i);
        type_of_transform(transform)->augment(transform->self, batch);
        graph_enter(graph, outer);
    }
}
