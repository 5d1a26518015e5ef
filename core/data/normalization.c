// Checks a config's normalisation against the input's channels.
#include "core/data/normalization.h"

#include <inttypes.h>

const Field normalization_fields[] = {
    FIELD_FLOAT(NormalizationConfig, scale, auto,
                "the input is multiplied by this; auto is 1/255 for uint8 images, else 1",
                .above = 0, .unset = NAN),
    FIELD_FLOATS(NormalizationConfig, mean, auto,
                 "subtracted after scaling: one number, or one per channel"),
    FIELD_FLOATS(NormalizationConfig, std, auto,
                 "divides the input last: one number, or one per channel", .above = 0),
    {0},
};

static bool check_length(const Instance *instance, const char *name, FloatList values, Shape shape,
                         Error *error) {
    int64_t channels = shape.rank ? shape.dims[0] : 1;
    if (values.count <= 1 || values.count == channels) return true;
    instance_fail(
        instance, name, error,
        "has %d numbers, but an input of shape %s takes one, or one for each of its %" PRId64
        " channels",
        values.count, shape_text(shape).text, channels);
    return values.count == 3 && channels == 1 &&
           error_hint(error, "pretrained weights bring three, and need pictures of three channels");
}

static const double *spread(Arena *arena, FloatList values, double usual, int channels) {
    double *result = NEW_ARRAY(arena, double, channels);
    for (int i = 0; i < channels; i++)
        result[i] = values.count ? values.items[i % values.count] : usual;
    return result;
}

bool normalization_apply(Arena *arena, const Instance *instance, const NormalizationConfig *config,
                         double usual_mean, double usual_std, SampleField *field, Error *error) {
    if (!check_length(instance, "mean", config->mean, field->shape, error) ||
        !check_length(instance, "std", config->std, field->shape, error))
        return false;
    int given = (int)max_i64(config->mean.count, config->std.count);
    if (!field->is_image && !given && isnan(config->scale)) return true;
    int channels = given ? given : 1;
    double usual_scale = field->is_image ? 1.0 / 255 : 1;
    field->normalization = (Normalization){
        .channels = channels,
        .scale = isnan(config->scale) ? usual_scale : config->scale,
        .mean = spread(arena, config->mean, usual_mean, channels),
        .std = spread(arena, config->std, usual_std, channels),
    };
    return true;
}
