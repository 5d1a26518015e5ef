// Paints each pixel in the colour of its class.
#include "core/infer/postprocessor.h"

#include <stdlib.h>

typedef struct {
    StringList colors;
} Palette;

static const Field fields[] = {
    FIELD_STRINGS(Palette, colors, null,
                  "one for each class, such as '#ff8000'; null is PASCAL VOC's"),
    {0},
};

enum { USUAL_COLORS = 256 };

// The index's bits are dealt out to red, green and blue in turn, from each channel's highest down.
uint32_t palette_color(int index) {
    uint32_t color = 0;
    for (int bit = 0; bit < 8; bit++)
        color |= (uint32_t)(index >> bit & 1) << (23 - 8 * (bit % 3) - bit / 3);
    return color;
}

static bool check(const Instance *instance, Error *error) {
    StringList colors = ((const Palette *)instance->self)->colors;
    for (int i = 0; i < colors.count; i++) {
        const char *text = colors.items[i];
        if (text[0] == '#' && strspn(text + 1, "0123456789abcdefABCDEF") == 6 && !text[7]) continue;
        instance_fail(instance, "colors", error, "\"%s\" is not a colour", text);
        return error_hint(error, "write each as '#rrggbb', with the quotes");
    }
    return true;
}

static Tensor color_table(Graph *graph, StringList colors, int count) {
    Array table = array_new(graph->arena, DTYPE_F32, SHAPE(count, 3));
    for (int i = 0; i < count; i++) {
        uint32_t color =
            colors.count ? (uint32_t)strtoul(colors.items[i] + 1, NULL, 16) : palette_color(i);
        for (int channel = 0; channel < 3; channel++)
            array_set(table, 3 * i + channel, color >> (16 - 8 * channel) & 0xff);
    }
    return k_array(graph, table);
}

// Logits [N, classes, H, W] or labels [N, H, W] -> [N, 3, H, W]. A label with no colour is black.
static Tensor apply(const void *self, PostprocessorInput input) {
    StringList colors = ((const Palette *)self)->colors;
    int count = colors.count ? colors.count : USUAL_COLORS;
    Tensor x = input.x;
    Graph *graph = x->graph;
    if (x->dtype == DTYPE_F32 && x->shape.rank == 4 && k_dim(x, 1) > 1) {
        if (k_dim(x, 1) > count)
            return graph_fail(graph, "has %d colors, but `%s` has %lld classes", count, input.key,
                              (long long)k_dim(x, 1));
        x = k_squeeze(k_argmax(x, 1), 1);
    }
    if (x->dtype != DTYPE_I32 || x->shape.rank != 3)
        return graph_fail(graph,
                          "needs logits [batch, classes, height, width] or integer labels "
                          "[batch, height, width], but `%s` is %s %s",
                          input.key, dtype_name(x->dtype), shape_text(x->shape).text);
    return k_permute(k_gather(color_table(graph, colors, count), x), AXES(0, 3, 1, 2));
}

const PostprocessorType palette_postprocessor = {
    COMPONENT("palette", Palette, fields, "a picture of the classes, with RGB from 0 to 255",
              .check = check),
    .apply = apply,
};
