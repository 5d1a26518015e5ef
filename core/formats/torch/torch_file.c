// Finds the tensors in a pickle's containers, and the weights among them.
#include "core/formats/torch/torch_file.h"

#include "core/base/utf8.h"
#include "core/formats/binary.h"
#include "core/formats/safetensors.h"
#include "core/formats/torch/container.h"

#include <strings.h>

enum {
    DEEPEST = 64,
    LONGEST_NAME = 1000,
    MOST_TENSORS = 200000,
    MOST_GROUPS = 1000,
    MOST_NOTES = 20
};
// Shared containers are visited each time, and the choice of the weights visits some again.
enum { MOST_VISITS = 4 * PICKLE_MOST_OPCODES };

// Where training scripts keep the weights, the likeliest first.
static const char *const weight_keys[] = {"state_dict", "model_state_dict", "model_state",
                                          "model",      "module",           "net",
                                          "network",    "weights",          "params"};

typedef struct Path {
    const struct Path *parent;
    const Pickled *key; // NULL for an item of a list
    int index, depth;
} Path;

typedef struct {
    Container container;
    TorchFile *file;
    int64_t visits;
    int tensors;

    // Of the group that is being visited.
    ArrayList *arrays; // NULL while its tensors are only counted
    ByteMap names;
    bool is_weights;
    int found;
    const Pickled *module; // a whole one that was passed over
} Walk;

static bool refuse(const Walk *walk, const char *reason) {
    return fail(walk->container.error, ERROR_DATA, "%s %s", walk->container.name, reason);
}

static bool spend(Walk *walk, int64_t visits) {
    return (walk->visits += visits) <= MOST_VISITS ||
           refuse(walk, "repeats its containers too often to be read");
}

// Names go to terminals and into JSON, so they are UTF-8 without control characters.
static void append_path(Text *text, const Path *path) {
    if (!path) return;
    append_path(text, path->parent);
    if (text->length > LONGEST_NAME) return;
    if (path->parent) text_append(text, ".");
    const Pickled *key = path->key;
    size_t start = text->length;
    if (pickled_is(key, PICKLE_TEXT) || pickled_is(key, PICKLE_NAME))
        text_append_mended(text, (Bytes){key->text.data, (size_t)min_i64((int64_t)key->text.size,
                                                                         LONGEST_NAME + 1)});
    else
        text_printf(text, "%lld",
                    (long long)(pickled_is(key, PICKLE_INTEGER) ? key->integer : path->index));
    for (size_t i = start; i < text->length; i++)
        if ((unsigned char)text->data[i] < ' ') text->data[i] = '?';
}

static const char *path_text(Walk *walk, const Path *path) {
    Arena *arena = arena_new();
    Text text = {.arena = arena};
    append_path(&text, path);
    const char *name = str_copy(walk->container.arena, text.length ? text.data : "tensor");
    arena_free(arena);
    return name;
}

static void note(Walk *walk, const char *text) {
    if (walk->file->notes.count < MOST_NOTES) PUSH(walk->container.arena, &walk->file->notes, text);
}

static bool add_tensor(Walk *walk, const Pickled *value, const Path *path) {
    Container *container = &walk->container;
    walk->found++;
    if (!walk->arrays) return true;
    if (++walk->tensors > MOST_TENSORS) return refuse(walk, "has more than 200,000 tensors");
    NamedArray tensor = {path_text(walk, path)};
    const char *obstacle = tensor_obstacle(value);
    if (strlen(tensor.name) > LONGEST_NAME)
        return refuse(walk, "has a tensor whose name is longer than 1,000 bytes");
    if (obstacle && walk->is_weights && !container->skips_code) {
        fail(container->error, ERROR_DATA, "%s: the tensor %s %s", container->name, tensor.name,
             obstacle);
        return error_hint(container->error,
                          "make it a dense float tensor in Python; or `kiln checkpoint edit %s "
                          "--skip-code -o weights.safetensors` takes out the others",
                          container->name);
    }
    if (obstacle) {
        note(walk, str_format(container->arena, "left out %s, which %s", tensor.name, obstacle));
        return true;
    }
    if (byte_map_add(&walk->names, bytes_of_text(tensor.name), walk->found)->value != walk->found)
        return refuse(walk,
                      str_format(container->scratch, "has two tensors named %s", tensor.name));
    if (!tensor_rebuild(container, value, tensor.name, &tensor.array)) return false;
    PUSH(container->arena, walk->arrays, tensor);
    return true;
}

// Python 2 pickled an OrderedDict as a call on a list of pairs.
static void fill_old_dict(Walk *walk, Pickled *value) {
    const Pickled *pairs = pickled_at(value->arguments, 0);
    if (!str_equal(pickled_maker(value), "collections.OrderedDict") || value->items.count ||
        value->is_keyed)
        return;
    value->is_keyed = true;
    for (int i = 0; pickled_at(pickled_at(pairs, i), 1) && spend(walk, 4); i++)
        for (int j = 0; j < 2; j++)
            PUSH(walk->container.scratch, &value->items, pickled_at(pickled_at(pairs, i), j));
}

static bool visit(Walk *walk, Pickled *value, const Path *path);

static bool has_text(Walk *walk, const Pickled *set, const Pickled *text) {
    // Before protocol 4, a set is a call on a list.
    if (set && set->kind == PICKLE_OBJECT) set = pickled_at(set->arguments, 0);
    for (int i = 0; pickled_at(set, i) && spend(walk, 1 + (int64_t)text->text.size / 64); i++) {
        Bytes item = pickled_at(set, i)->text;
        if (item.size && item.size == text->text.size &&
            !memcmp(item.data, text->text.data, item.size))
            return true;
    }
    return false;
}

static bool visit_items(Walk *walk, Pickled *value, const Path *path, const Pickled *left_out) {
    if (!value) return true;
    fill_old_dict(walk, value);
    int step = 1 + value->is_keyed;
    for (int i = 0; i < value->items.count; i += step) {
        Path inner = {path, value->is_keyed ? value->items.items[i] : NULL, i / step,
                      path ? path->depth + 1 : 1};
        if (inner.depth > DEEPEST)
            return refuse(walk, "is nested more than 64 levels deep, or contains itself");
        if (inner.key && has_text(walk, left_out, inner.key)) continue;
        if (!visit(walk, value->items.items[i + step - 1], &inner)) return false;
    }
    return !failed(walk->container.error);
}

static bool visit(Walk *walk, Pickled *value, const Path *path) {
    const Pickled *state = value->state;
    if (!spend(walk, 1 + (state ? state->items.count : 0))) return false;
    if (tensor_is_pickled(value)) return add_tensor(walk, value, path);
    if (!pickled_get(state, "_modules")) return visit_items(walk, value, path, NULL);
    if (!walk->module) walk->module = value;
    return !walk->container.skips_code ||
           (visit_items(walk, pickled_get(state, "_parameters"), path, NULL) &&
            visit_items(walk, pickled_get(state, "_buffers"), path,
                        pickled_get(state, "_non_persistent_buffers_set")) &&
            visit_items(walk, pickled_get(state, "_modules"), path, NULL));
}

static bool visit_group(Walk *walk, Pickled *value, const Path *path, ArrayList *arrays) {
    walk->arrays = arrays;
    walk->names = (ByteMap){walk->container.scratch};
    walk->found = 0;
    walk->module = NULL;
    return visit(walk, value, path);
}

// The key under which the dict keeps the weights; NULL if it has none of them.
static const char *weight_key(Walk *walk, Pickled *dict) {
    fill_old_dict(walk, dict);
    for (int i = 0; i < COUNT_OF(weight_keys); i++) {
        Pickled *value = pickled_get(dict, weight_keys[i]);
        if (value && value->kind != PICKLE_LIST && !tensor_is_pickled(value) &&
            visit_group(walk, value, NULL, NULL) && (walk->found || walk->module))
            return weight_keys[i];
    }
    return NULL;
}

// Without a key for the weights, they are all that is not an optimizer's state.
static Pickled *without_optimizers(Walk *walk, Pickled *root) {
    if (!root->is_keyed || root->kind == PICKLE_OBJECT) return root;
    Arena *arena = walk->container.scratch;
    Pickled *rest = arena_copy(arena, &(Pickled){PICKLE_DICT, .is_keyed = true}, sizeof *rest);
    for (int i = 0; i < root->items.count && spend(walk, root->items.items[i + 1]->items.count);
         i += 2)
        for (int j = 0; j < 2 && !pickled_get(root->items.items[i + 1], "param_groups"); j++)
            PUSH(arena, &rest->items, root->items.items[i + j]);
    return rest;
}

static bool read_weights(Walk *walk, Pickled *weights, const char *key) {
    const Container *container = &walk->container;
    ArrayGroup group = {key ? key : "model"};
    const char *inner, *path = key;
    for (int depth = 0; key && depth < DEEPEST && (inner = weight_key(walk, weights)); depth++) {
        weights = pickled_get(weights, inner);
        path = str_format(container->scratch, "%s.%s", path, inner);
    }
    if (path) note(walk, str_format(container->arena, "the weights are those under %s", path));
    walk->is_weights = true;
    if (failed(container->error) || !visit_group(walk, weights, NULL, &group.arrays)) return false;
    walk->is_weights = false;
    PUSH(container->arena, &walk->file->groups, group);
    if (walk->module && !container->skips_code) {
        const char *type = pickled_maker(walk->module);
        fail(container->error, ERROR_DATA, "%s holds a whole pickled %s, not a state_dict",
             container->name, *type ? type : "module");
        return error_hint(container->error, SKIP_CODE_HINT, container->name);
    }
    return group.arrays.count || refuse(walk, "holds no tensors of a model");
}

static bool read_others(Walk *walk, const Pickled *root, const char *key, bool weights_only) {
    Arena *arena = walk->container.arena;
    StringList names = {0};
    for (int i = 0; root->is_keyed && i < root->items.count; i += 2) {
        Path path = {NULL, root->items.items[i], i / 2, 1};
        Pickled *value = root->items.items[i + 1];
        if (key ? pickled_equals(path.key, key)
                : root->kind != PICKLE_DICT || !pickled_get(value, "param_groups"))
            continue;
        ArrayGroup group = {0};
        if (!visit_group(walk, value, tensor_is_pickled(value) ? &path : NULL,
                         weights_only ? NULL : &group.arrays))
            return false;
        if (!walk->found) continue;
        if (walk->file->groups.count > MOST_GROUPS)
            return refuse(walk, "has tensors under more than 1,000 keys beside the weights");
        group.name = path_text(walk, &path);
        PUSH(arena, &walk->file->groups, group);
        if (names.count < MOST_NOTES) PUSH(arena, &names, group.name);
    }
    if (weights_only && names.count)
        note(walk,
             str_format(arena, "the tensors under %s are not used", str_join(arena, names, ", ")));
    return true;
}

static bool read_groups(Walk *walk, bool weights_only) {
    Container *container = &walk->container;
    Pickled *root = container->pickle.root;
    const char *key = weight_key(walk, root);
    if (!read_weights(walk, key ? pickled_get(root, key) : without_optimizers(walk, root), key) ||
        !read_others(walk, root, key, weights_only))
        return false;
    if (container->classes.count)
        note(walk, str_format(container->arena, "passed over what is not a tensor: %s",
                              str_join(container->arena, container->classes, ", ")));
    return true;
}

bool torch_file_parse(Arena *arena, Bytes bytes, const char *name, TorchOptions options,
                      TorchFile *file, Error *error) {
    *file = (TorchFile){0};
    Walk walk = {{arena, arena_new(), name, options.skips_code, error}, file};
    bool read = container_open(&walk.container, bytes) && read_groups(&walk, options.weights_only);
    arena_free(walk.container.scratch);
    return read;
}

bool torch_file_read(Arena *arena, const char *path, TorchOptions options, TorchFile *file,
                     Error *error) {
    Bytes bytes;
    return file_map(arena, path, &bytes, error) &&
           torch_file_parse(arena, bytes, path, options, file, error);
}

static bool has_extension(const char *path) {
    static const char *const extensions[] = {".pt", ".pth", ".pth.tar", ".bin"};
    for (int i = 0; i < COUNT_OF(extensions); i++) {
        size_t length = strlen(extensions[i]);
        if (strlen(path) > length && strcasecmp(path + strlen(path) - length, extensions[i]) == 0)
            return !path_is_folder(path);
    }
    return false;
}

bool torch_file_detect(const char *path) {
    Arena *arena = arena_new();
    Error *ignored = NEW(arena, Error);
    Bytes bytes = {0};
    bool is_read = path_is_file(path) && file_map(arena, path, &bytes, ignored);
    const ZipFile *zip = is_read ? zipfile_parse_document(arena, bytes, path, ignored) : NULL;
    bool detected = zip ? container_pickle_entry(zip) != NULL
                        : !safetensors_detect(bytes) &&
                              (bytes_start_with(bytes, "\x80", 1) || has_extension(path));
    arena_free(arena);
    return detected;
}
