// Checks a task graph's nodes and phases, before any data is opened.
#include "core/tasks/graph_wiring.h"

#include "core/data/dataset.h"
#include "core/losses/loss.h"
#include "core/nn/layer.h"

bool node_runs(const Instance *node, const char *mode) {
    return !node_of(node)->tags.count || strings_contain(node_of(node)->tags, mode);
}

const Instance *wiring_find(InstanceList nodes, const char *name) {
    for (int i = 0; i < nodes.count; i++)
        if (str_equal(nodes.items[i]->name, name)) return nodes.items[i];
    return NULL;
}

// The node that a key begins with, after any `pred/`.
static const Instance *node_in(Arena *arena, InstanceList nodes, const char *key) {
    key = key_without_pred(key);
    return wiring_find(nodes, str_copy_n(arena, key, strcspn(key, "/")));
}

static void add_tags(Arena *arena, const Value *layer, StringList *tags) {
    if (layer->key && layer->text && str_ends_with(layer->key, "tag"))
        PUSH(arena, tags, layer->text);
    const Value *heads =
        value_is_text(value_get(layer, "_target_"), "heads") ? value_get(layer, "layers") : NULL;
    for (int i = 0; heads && heads->type == VALUE_MAP && i < heads->children.count; i++)
        PUSH(arena, tags, heads->children.items[i]->key);
    for (int i = 0; i < layer->children.count; i++)
        add_tags(arena, layer->children.items[i], tags);
}

// This comes before the models are built, since their sizes follow from the wires.
static const char *tag_key(Arena *arena, InstanceList nodes, const Instance *owner,
                           const char *field, const char *name, Error *error) {
    StringList known = {0};
    for (int i = 0; i < nodes.count; i++) {
        const NodeSettings *node = node_of(nodes.items[i]);
        if (node->model || node->dataset) PUSH(arena, &known, nodes.items[i]->name);
        if (node->model) add_tags(arena, node->model->value, &known);
    }
    if (strings_contain(known, name)) return str_format(arena, "pred/%s", name);
    PUSH(arena, &known, "input");
    PUSH(arena, &known, "target");
    instance_fail(owner, field, error, "there is no node or tag named %s", name);
    hint_nearest(error, name, known);
    return NULL;
}

const char *wiring_key(Arena *arena, InstanceList nodes, const char *mode, const Instance *owner,
                       const char *field, const char *key, const char *of_dataset, Error *error) {
    const Instance *node = node_in(arena, nodes, key);
    if (!node) return nn_is_tag_name(key) ? tag_key(arena, nodes, owner, field, key, error) : key;
    if (!node_of(node)->model && !node_of(node)->dataset) {
        instance_fail(owner, field, error, "the node %s is no model or dataset, so it has no value",
                      node->name);
        return NULL;
    }
    if (!node_runs(node, mode)) {
        instance_fail(owner, field, error, "reads %s, which does not run in the mode %s",
                      node->name, mode);
        error_hint(error, "add that mode to the tags of %s, or take it out of those of %s",
                   node->name, owner->name);
        return NULL;
    }
    if (node_of(node)->model)
        return str_starts_with(key, "pred/") ? key : str_format(arena, "pred/%s", key);
    return strchr(key, '/') ? strchr(key, '/') + 1 : of_dataset;
}

typedef struct {
    Arena *arena;
    InstanceList nodes, order;
    StringList done, path; // the second leads to the node that is being visited
    Error *error;
} Walk;

static bool visit(Walk *walk, const Instance *node) {
    if (!node || !node_of(node)->model || strings_contain(walk->done, node->name)) return true;
    PUSH(walk->arena, &walk->path, node->name);
    StringList inputs = node_of(node)->input;
    for (int i = 0; i < inputs.count; i++) {
        const Instance *source = node_in(walk->arena, walk->nodes, inputs.items[i]);
        int start = source ? strings_index(walk->path, source->name) : -1;
        if (start >= 0) {
            StringList cycle = {walk->path.items + start, walk->path.count - start};
            return instance_fail(node, "input", walk->error, "closes a cycle: %s reads %s",
                                 str_join(walk->arena, cycle, " reads "), source->name);
        }
        if (!visit(walk, source)) return false;
    }
    walk->path.count--;
    PUSH(walk->arena, &walk->done, node->name);
    PUSH(walk->arena, &walk->order, (Instance *)node);
    return true;
}

static InstanceList ordered_models(Arena *arena, InstanceList nodes, Error *error) {
    Walk walk = {arena, nodes, .error = error};
    for (int i = 0; i < nodes.count && visit(&walk, nodes.items[i]);)
        i++;
    return walk.order;
}

InstanceList wiring_models(Arena *arena, InstanceList nodes, const char *mode) {
    InstanceList all = ordered_models(arena, nodes, &(Error){0}), own = {0};
    for (int i = 0; i < all.count; i++)
        if (node_runs(all.items[i], mode)) PUSH(arena, &own, all.items[i]);
    return own;
}

static bool add_turn(Arena *arena, StringList *modes, Phase *phase, const char *mode) {
    if (!strings_contain(*modes, mode)) PUSH(arena, modes, mode);
    PUSH(arena, &phase->turns, strings_index(*modes, mode));
    return nn_is_tag_name(mode);
}

// Without phases, all the tags take turns.
static bool add_phases(Arena *arena, const Instance *root, Course *course, StringList *modes,
                       Error *error) {
    const Settings *settings = root->self;
    for (int i = 0; i < settings->phases.count; i++) {
        Phase phase = {settings->phases.items[i]};
        if (i < settings->phases.count - 1 && !phase_settings(&phase).epochs &&
            !phase_settings(&phase).steps)
            return instance_fail(phase.instance, NULL, error,
                                 "each phase but the last needs `epochs` or `steps`");
        StringList names = phase_settings(&phase).modes;
        if (!names.count) PUSH(arena, &names, phase.instance->name);
        for (int j = 0; j < names.count; j++)
            if (!add_turn(arena, modes, &phase, names.items[j]))
                return instance_fail(phase.instance, "modes", error,
                                     "a mode cannot be named %s: " NN_TAG_RULE, names.items[j]);
        PUSH(arena, &course->phases, phase);
    }
    Phase all = {0};
    for (int i = 0; i < settings->nodes.count; i++) {
        StringList tags = node_of(settings->nodes.items[i])->tags;
        for (int j = 0; j < tags.count; j++) {
            if (strings_contain(*modes, tags.items[j])) continue;
            if (!settings->phases.count && add_turn(arena, modes, &all, tags.items[j])) continue;
            instance_fail(settings->nodes.items[i], "tags", error,
                          "no phase can run a mode named %s", tags.items[j]);
            return settings->phases.count ? hint_nearest(error, tags.items[j], *modes)
                                          : error_hint(error, NN_TAG_RULE);
        }
    }
    if (!modes->count) add_turn(arena, modes, &all, "train");
    if (all.turns.count) PUSH(arena, &course->phases, all);
    return true;
}

static bool takes_labels(Arena *arena, InstanceList nodes, const Instance *data) {
    for (int i = 0; i < nodes.count; i++) {
        const NodeSettings *node = node_of(nodes.items[i]);
        bool meets = !node->tags.count;
        for (int j = 0; j < node->tags.count; j++)
            meets |= node_runs(data, node->tags.items[j]);
        if (node->loss && meets && loss_label_term(loss_terms(arena, node->loss), NULL))
            return true;
    }
    return false;
}

static bool add_mode(Arena *arena, const Instance *root, Course *course, const char *mode,
                     Error *error) {
    InstanceList nodes = ((const Settings *)root->self)->nodes;
    const Instance *data = NULL;
    bool has_model = false, has_loss = false;
    for (int i = 0; i < nodes.count; i++) {
        const NodeSettings *node = node_of(nodes.items[i]);
        if (!node_runs(nodes.items[i], mode)) continue;
        has_model |= node->model != NULL;
        has_loss |= node->loss != NULL;
        if (node->dataset && data) {
            instance_fail(nodes.items[i], NULL, error, "the mode %s has the dataset %s already",
                          mode, data->name);
            return error_hint(error, "tag each with a mode of its own; modes take turns");
        }
        if (node->dataset) data = nodes.items[i];
    }
    if (!data || !has_model || !has_loss) {
        instance_fail(root, "nodes", error, "no %s runs in the mode %s",
                      !data        ? "dataset"
                      : !has_model ? "model"
                                   : "loss",
                      mode);
        return error_hint(error, "add such a node, or that mode to the `tags` of one");
    }
    const DatasetType *type = node_of(data)->dataset->type;
    if (type->find_text)
        return instance_fail(data, "dataset", error,
                             "%s holds text, which needs the task language_model",
                             type->component.name);
    PUSH(arena, &course->modes,
         (ModeOutline){mode, node_of(data)->dataset, takes_labels(arena, nodes, data)});
    return true;
}

bool wiring_outline(Arena *arena, const Instance *root, Course *course, Error *error) {
    static const char *const replaced[] = {"dataset", "model", "loss"};
    const Settings *settings = root->self;
    for (int i = 0; i < COUNT_OF(replaced); i++)
        if (instance_has(root, replaced[i])) {
            instance_fail(root, replaced[i], error, "would do nothing under the task graph");
            return error_hint(error, "make it a node: nodes.NAME.%s", replaced[i]);
        }
    StringList modes = {0};
    ordered_models(arena, settings->nodes, error);
    if (failed(error) || !add_phases(arena, root, course, &modes, error)) return false;
    for (int i = 0; i < modes.count; i++)
        if (!add_mode(arena, root, course, modes.items[i], error)) return false;
    const char *chosen = ((const GraphFields *)settings->task->self)->mode;
    course->main = chosen ? strings_index(modes, chosen)
                          : (int)course->phases.items[course->phases.count - 1].turns.items[0];
    if (course->main >= 0) return true;
    instance_fail(settings->task, "mode", error, "there is no mode named %s", chosen);
    return hint_nearest(error, chosen, modes);
}
