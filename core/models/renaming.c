// Tables of renamings, and how they apply.
#include "core/models/renaming.h"

#include "core/base/file.h"

#include <ctype.h>
#include <stdlib.h>

typedef enum {
    AS_IT_IS,
    FLATTENED, // a convolution that covers its input is a linear layer
    UNUSED,
    // The three projections of attention are stacked into one.
    QUERY,
    KEY,
    VALUE,
} Treatment;

// Replaces the start of a name. In `to`, a `#` is the next number of `from`, and a `+` one more.
typedef struct {
    const char *from, *to;
    Treatment treatment;
} Rule;

#define STAGE "encoder.stages.#.layers.#."
#define BLOCK "encoder.layers.encoder_layer_#."

static const Rule transformers_resnet[] = {
    {"embedder.embedder.convolution.", "conv1."},
    {"embedder.embedder.normalization.", "bn1."},
    {STAGE "layer.#.convolution.", "layer+.#.conv+."},
    {STAGE "layer.#.normalization.", "layer+.#.bn+."},
    {STAGE "shortcut.convolution.", "layer+.#.downsample.0."},
    {STAGE "shortcut.normalization.", "layer+.#.downsample.1."},
    {"classifier.1.", "fc."},
    {0},
};

static const Rule timm_vgg[] = {
    {"pre_logits.fc1.", "classifier.0.", FLATTENED},
    {"pre_logits.fc2.", "classifier.3.", FLATTENED},
    {"head.fc.", "classifier.6."},
    {0},
};

static const Rule timm_vit[] = {
    {"patch_embed.proj.", "conv_proj."},
    {"cls_token", "class_token"},
    {"pos_embed", "encoder.pos_embedding"},
    {"blocks.#.norm#.", BLOCK "ln_#."},
    {"blocks.#.attn.qkv.", BLOCK "self_attention.in_proj_"},
    {"blocks.#.attn.proj.", BLOCK "self_attention.out_proj."},
    {"blocks.#.mlp.fc1.", BLOCK "mlp.0."},
    {"blocks.#.mlp.fc2.", BLOCK "mlp.3."},
    {"norm.", "encoder.ln."},
    {"head.", "heads.head."},
    {0},
};

static const Rule transformers_vit[] = {
    {"embeddings.patch_embeddings.projection.", "conv_proj."},
    {"embeddings.cls_token", "class_token"},
    {"embeddings.position_embeddings", "encoder.pos_embedding"},
    {"encoder.layer.#.layernorm_before.", BLOCK "ln_1."},
    {"encoder.layer.#.attention.attention.query.", BLOCK "self_attention.in_proj_", QUERY},
    {"encoder.layer.#.attention.attention.key.", BLOCK "self_attention.in_proj_", KEY},
    {"encoder.layer.#.attention.attention.value.", BLOCK "self_attention.in_proj_", VALUE},
    {"encoder.layer.#.attention.output.dense.", BLOCK "self_attention.out_proj."},
    {"encoder.layer.#.layernorm_after.", BLOCK "ln_2."},
    {"encoder.layer.#.intermediate.dense.", BLOCK "mlp.0."},
    {"encoder.layer.#.output.dense.", BLOCK "mlp.3."},
    {"layernorm.", "encoder.ln."},
    {"classifier.", "heads.head."},
    {"pooler.", "", UNUSED},
    {"embeddings.mask_token", "", UNUSED},
    {0},
};

// The files that torchvision publishes are older than its names.
static const Rule early_torchvision_vit[] = {
    {BLOCK "mlp.linear_1.", BLOCK "mlp.0."},
    {BLOCK "mlp.linear_2.", BLOCK "mlp.3."},
    {0},
};

// A table applies to a file that has a name for its first rule.
typedef struct {
    const char *model, *library;
    const char *wrapper; // comes first in some names, if the model was saved with a head
    const Rule *rules;
} Table;

static const Table tables[] = {
    {"resnet", "transformers", "resnet.", transformers_resnet},
    {"vgg", "timm", "", timm_vgg},
    {"vit", "timm", "", timm_vit},
    {"vit", "transformers", "vit.", transformers_vit},
    {"vit", "torchvision's downloads", "", early_torchvision_vit},
};

size_t name_match(const char *pattern, const char *name, Numbers *numbers) {
    const char *start = name;
    *numbers = (Numbers){0};
    for (; *pattern; pattern++) {
        if (*pattern != '#') {
            if (*name++ != *pattern) return 0;
            continue;
        }
        char *end;
        long number = strtol(name, &end, 10);
        if (!isdigit((unsigned char)*name) || number > INT32_MAX) return 0;
        numbers->items[numbers->count++] = number;
        name = end;
    }
    return (size_t)(name - start);
}

// NULL if the rule is not for this name.
static const char *new_name(Arena *arena, const Table *table, const Rule *rule, const char *name) {
    if (str_starts_with(name, table->wrapper)) name += strlen(table->wrapper);
    Numbers numbers;
    size_t length = name_match(rule->from, name, &numbers);
    if (!length) return NULL;
    Text text = {.arena = arena};
    const long *number = numbers.items;
    for (const char *c = rule->to; *c; c++)
        if (*c == '#' || *c == '+')
            text_printf(&text, "%ld", *number++ + (*c == '+'));
        else
            text_append_n(&text, c, 1);
    text_append(&text, name + length);
    return text_string(&text);
}

static const Table *table_for(Arena *arena, ArrayList arrays, const char *model) {
    for (const Table *table = tables; table < tables + COUNT_OF(tables); table++)
        for (int i = 0; i < arrays.count && str_equal(table->model, model); i++)
            if (new_name(arena, table, table->rules, arrays.items[i].name)) return table;
    return NULL;
}

typedef struct {
    NamedArray tensor;
    const char *old_name;
    Treatment treatment;
} Match;

static Match match(Arena *arena, const Table *table, NamedArray tensor) {
    for (const Rule *rule = table->rules; rule->from; rule++) {
        const char *name = new_name(arena, table, rule, tensor.name);
        if (name) return (Match){{name, tensor.array}, tensor.name, rule->treatment};
    }
    return (Match){tensor, tensor.name};
}

// Whether the file has all three projections of that name, in one shape.
static bool find_projections(const Match *matches, int count, NamedArray one, Array parts[3]) {
    int found = 0;
    for (const Match *other = matches; other < matches + count; other++) {
        if (other->treatment < QUERY || !str_equal(other->tensor.name, one.name) ||
            !shape_equal(other->tensor.array.shape, one.array.shape))
            continue;
        parts[other->treatment - QUERY] = other->tensor.array;
        found |= 1 << (other->treatment - QUERY);
    }
    return found == 7 && one.array.shape.rank > 0;
}

static Array stack(Arena *arena, const Array parts[3]) {
    Shape shape = parts[0].shape;
    int64_t count = shape_count(shape);
    shape.dims[0] *= 3;
    Array all = array_new(arena, DTYPE_F32, shape);
    for (int i = 0; i < 3; i++) {
        dtype_convert((float *)all.data + i * count, DTYPE_F32, parts[i].data, parts[i].dtype,
                      count);
        file_release((Bytes){parts[i].data, (size_t)array_bytes(parts[i])});
    }
    return all;
}

Renamed rename_arrays(Arena *arena, ArrayList arrays, const char *model) {
    const Table *table = table_for(arena, arrays, model);
    if (!table) return (Renamed){arrays};
    Match *matches = NEW_ARRAY(arena, Match, arrays.count);
    for (int i = 0; i < arrays.count; i++)
        matches[i] = match(arena, table, arrays.items[i]);
    Renamed renamed = {.library = table->library};
    for (const Match *next = matches; next < matches + arrays.count; next++) {
        NamedArray tensor = next->tensor;
        Shape shape = tensor.array.shape;
        Array parts[3] = {0};
        if (next->treatment == UNUSED) {
            PUSH(arena, &renamed.unused, next->old_name);
            continue;
        }
        if (next->treatment == FLATTENED && shape.rank == 4)
            tensor.array.shape = SHAPE(shape.dims[0], shape_count(shape_tail(shape)));
        if (next->treatment >= QUERY && !find_projections(matches, arrays.count, tensor, parts))
            tensor.name = next->old_name;
        else if (next->treatment == QUERY)
            tensor.array = stack(arena, parts);
        else if (next->treatment > QUERY)
            continue;
        PUSH(arena, &renamed.arrays, tensor);
    }
    return renamed;
}
