// Published vision transformers: their names, and their positions on images of another size.
#include "core/models/family.h"

#define BLOCK "encoder.layers.encoder_layer_#."
#define POSITIONS "encoder.pos_embedding"

static const NameRule timm_names[] = {
    {"patch_embed.proj.", "conv_proj."},
    {"cls_token", "class_token"},
    {"pos_embed", POSITIONS},
    {"blocks.#.norm#.", BLOCK "ln_#."},
    {"blocks.#.attn.qkv.", BLOCK "self_attention.in_proj_"},
    {"blocks.#.attn.proj.", BLOCK "self_attention.out_proj."},
    {"blocks.#.mlp.fc1.", BLOCK "mlp.0."},
    {"blocks.#.mlp.fc2.", BLOCK "mlp.3."},
    {"norm.", "encoder.ln."},
    {"head.", "heads.head."},
    {0},
};

static const NameRule transformers_names[] = {
    {"embeddings.patch_embeddings.projection.", "conv_proj."},
    {"embeddings.cls_token", "class_token"},
    {"embeddings.position_embeddings", POSITIONS},
    {"encoder.layer.#.layernorm_before.", BLOCK "ln_1."},
    {"encoder.layer.#.attention.attention.query.", BLOCK "self_attention.in_proj_", RENAMED_QUERY},
    {"encoder.layer.#.attention.attention.key.", BLOCK "self_attention.in_proj_", RENAMED_KEY},
    {"encoder.layer.#.attention.attention.value.", BLOCK "self_attention.in_proj_", RENAMED_VALUE},
    {"encoder.layer.#.attention.output.dense.", BLOCK "self_attention.out_proj."},
    {"encoder.layer.#.layernorm_after.", BLOCK "ln_2."},
    {"encoder.layer.#.intermediate.dense.", BLOCK "mlp.0."},
    {"encoder.layer.#.output.dense.", BLOCK "mlp.3."},
    {"layernorm.", "encoder.ln."},
    {"classifier.", "heads.head."},
    {"pooler.", "", RENAMED_UNUSED},
    {"embeddings.mask_token", "", RENAMED_UNUSED},
    {0},
};

// The files that torchvision publishes are older than its names.
static const NameRule early_torchvision_names[] = {
    {BLOCK "mlp.linear_1.", BLOCK "mlp.0."},
    {BLOCK "mlp.linear_2.", BLOCK "mlp.3."},
    {0},
};

static const NameTable names[] = {
    {"timm", "", timm_names},
    {"transformers", "vit.", transformers_names},
    {"torchvision's downloads", "", early_torchvision_names},
    {0},
};

typedef struct {
    int64_t index[4];
    double weight[4];
} Taps;

// Keys' cubic with a = -0.75, as in PyTorch's bicubic mode without align_corners.
static Taps cubic_taps(int64_t position, int64_t from, int64_t to) {
    const double a = -0.75, centre = ((double)position + 0.5) * (double)from / (double)to - 0.5;
    Taps taps;
    for (int i = 0; i < 4; i++) {
        double source = floor(centre) - 1 + i, d = fabs(source - centre);
        taps.index[i] = min_i64(max_i64((int64_t)source, 0), from - 1);
        taps.weight[i] =
            d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
    }
    return taps;
}

// [1, 1 + side * side, width] -> [1, 1 + rows * columns, width]; the class token's comes first.
static Array resize_grid(Arena *arena, Array saved, int64_t side, int64_t rows, int64_t columns) {
    int64_t width = saved.shape.dims[2];
    Array resized = array_new(arena, DTYPE_F32, SHAPE(1, 1 + rows * columns, width));
    dtype_convert(resized.data, DTYPE_F32, saved.data, saved.dtype, width);
    for (int64_t patch = 0; patch < rows * columns; patch++) {
        Taps y = cubic_taps(patch / columns, side, rows);
        Taps x = cubic_taps(patch % columns, side, columns);
        for (int64_t channel = 0; channel < width; channel++) {
            double sum = 0;
            for (int tap = 0; tap < 16; tap++) {
                int64_t source = 1 + y.index[tap / 4] * side + x.index[tap % 4];
                sum += y.weight[tap / 4] * x.weight[tap % 4] *
                       array_get(saved, source * width + channel);
            }
            array_set(resized, (1 + patch) * width + channel, sum);
        }
    }
    return resized;
}

// A file does not say how its patches were laid out. Published ones had square images.
static void resize_positions(Arena *arena, Fitted *fitted, Shape input) {
    const Variable *filter = store_find(&fitted->store, "conv_proj.weight");
    const Array *saved = array_find(fitted->arrays, POSITIONS);
    if (!filter || !saved || input.rank != 3 || saved->shape.rank != 3 ||
        saved->shape.dims[0] != 1 || saved->shape.dims[1] < 2 ||
        saved->shape.dims[2] != filter->shape.dims[0])
        return;
    int64_t rows = input.dims[1] / filter->shape.dims[2];
    int64_t columns = input.dims[2] / filter->shape.dims[3];
    int64_t patches = saved->shape.dims[1] - 1, side = llround(sqrt((double)patches));
    if (side * side != patches || (side == rows && side == columns)) return;
    Array resized = resize_grid(arena, *saved, side, rows, columns);
    ArrayList arrays = {0};
    for (const NamedArray *next = fitted->arrays.items; arrays.count < fitted->arrays.count; next++)
        PUSH(arena, &arrays,
             (NamedArray){next->name, &next->array == saved ? resized : next->array});
    fitted->arrays = arrays;
    PUSH(arena, &fitted->notes,
         str_format(arena,
                    "the position embeddings are interpolated from %lldx%lld patches to %lldx%lld",
                    (long long)side, (long long)side, (long long)rows, (long long)columns));
}

const Family vit_family = {IMAGENET_SIZES, .names = names, .head = "heads.head",
                           .fit = resize_positions};
