// Paints each pixel in the colour of its class.
#include "core/data/masks.h"
#include "core/infer/postprocessor.h"

typedef struct {
    StringList colors;
} Palette;

static const Field fields[] = {
    FIELD_STRINGS(Palette, colors, null,
                  "one for each class, such as '#ff8000'; null is PASCAL VOC's"),
    {0},
};

enum { USUAL_COLORS = 256 };

static bool check(const Instance *instance, Error *error) {
    return mask_check_colors(instance, "colors", ((const Palette *)instance->self)->colors, error);
}

// Logits [N, classes, H, W] or labels [N, H, W] -> [N, 3, H, W]. A label with no colour is black.
static Tensor apply(const void *self, PostprocessorInput input) {
    StringList colors = ((const Palette *)self)->colors;
    int count = colors.count ? colors.count : USUAL_COLORS;
    Tensor x = input.x;
    Graph *graph = x->graph;
    if (x->dtype == DTYPE_F32 && x->shape.rank == 4 && k_dim(x, 1) > 1) {
        if (k_dim(x, 1) > count)
            return graph_fail(graph, "has %d color%s, but `%s` has %lld classes", count,
                              count == 1 ? "" : "s", input.key, (long long)k_dim(x, 1));
        x = k_squeeze(k_argmax(x, 1), 1);
    }
    if (x->dtype == DTYPE_F32 && x->shape.rank == 4) { // the logit of yes, or its probability
        if (!input.scores.logits) x = k_add_scalar(x, -0.5);
        x = k_squeeze(k_argmax(k_concat((Tensor[]){k_neg(x), x}, 2, 1), 1), 1);
    }
    if (x->dtype != DTYPE_I32 || x->shape.rank != 3)
        return graph_fail(graph,
                          "needs logits [batch, classes, height, width] or integer labels "
                          "[batch, height, width], but `%s` is %s %s",
                          input.key, dtype_name(x->dtype), shape_text(x->shape).text);
    return mask_picture(mask_parse_colors(graph->arena, colors), count, x);
}

const PostprocessorType palette_postprocessor = {
    COMPONENT("palette", Palette, fields, "a picture of the classes, with RGB from 0 to 255",
              .check = check),
    .takes_logits = true,
    .apply = apply,
};
