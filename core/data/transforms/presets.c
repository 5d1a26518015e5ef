// Lists of transforms under one name. Saved configs hold only the name, so these must not change.
#include "core/data/transform.h"

static const char *none(Arena *arena, PresetContext context) {
    return "[]";
}

static const char *minimal(Arena *arena, PresetContext context) {
    return "[random_horizontal_flip]";
}

static const char *crop_and_flip(Arena *arena, PresetContext context, double least_area) {
    if (context.has_photos)
        return str_format(arena, "{random_resized_crop: {scale: [%g, 1]}}, random_horizontal_flip",
                          least_area);
    return str_format(arena, "{random_crop: {padding: [%d, %d]}}, random_horizontal_flip",
                      context.size[1] / 8, context.size[0] / 8);
}

static const char *basic(Arena *arena, PresetContext context) {
    return str_format(arena, "[%s]", crop_and_flip(arena, context, 0.35));
}

static const char *strong(Arena *arena, PresetContext context) {
    return str_format(
        arena,
        "[%s, {random_rotation: {degrees: 10, interpolation: bilinear}},"
        " {color_jitter: {brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.05}},"
        " {random_erasing: {p: 0.25}}%s]",
        crop_and_flip(arena, context, 0.08),
        context.has_classes ? ", {mixup: {alpha: 0.2, p: 0.5}}, {cutmix: {p: 0.5}}" : "");
}

const TransformType none_preset = {
    COMPONENT_WITHOUT_FIELDS("none", "a preset: no augmentation"),
    .preset = none,
};

const TransformType minimal_preset = {
    COMPONENT_WITHOUT_FIELDS("minimal", "a preset: a horizontal flip"),
    .preset = minimal,
};

const TransformType basic_preset = {
    COMPONENT_WITHOUT_FIELDS("basic", "a preset: a random crop and a horizontal flip"),
    .preset = basic,
};

const TransformType strong_preset = {
    COMPONENT_WITHOUT_FIELDS(
        "strong", "a preset: a crop, flip, turn, colour jitter, erasing, mixup and cutmix"),
    .preset = strong,
};
