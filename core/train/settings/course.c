// The fields of nodes and phases, and the course of a run that has none.
#include "core/train/settings/course.h"

#include "core/metrics/metric.h"
#include "core/nn/layer.h"
#include "core/optim/optimizer.h"
#include "core/optim/scheduler.h"
#include "core/train/task/task.h"

static const Field node_fields[] = {
    FIELD_COMPONENT(NodeSettings, dataset, &dataset_kind, null, "the data of its modes"),
    FIELD_COMPONENT(NodeSettings, model, &layer_kind, null,
                    "or layers, whose output is the node's"),
    FIELD_COMPONENT(NodeSettings, loss, &loss_kind, null, "or a term of the loss"),
    FIELD_COMPONENT(NodeSettings, metric, &metric_kind, null, "or a metric"),
    FIELD_COMPONENT(NodeSettings, optimizer, &optimizer_kind, null, "or an optimizer"),
    FIELD_STRINGS(NodeSettings, tags, "[]", "the modes in which it runs; none is all"),
    FIELD_STRINGS(NodeSettings, input, "[input]", "what a model takes; several keys are joined"),
    FIELD_STRING(NodeSettings, pred_key, null, "where a loss or metric reads the prediction"),
    FIELD_STRING(NodeSettings, target_key, null, "where it reads the target"),
    FIELD_FLOAT(NodeSettings, weight, 1, "a loss's factor in the sum"),
    FIELD_STRINGS(NodeSettings, params, "[]",
                  "the paths or globs that an optimizer moves; none is all"),
    FIELD_STRINGS(NodeSettings, losses, "[]", "the losses that it lowers; none is all of a mode's"),
    FIELD_COMPONENT(NodeSettings, scheduler, &scheduler_kind, null,
                    "spans the phases in which it runs; null is the setting"),
    {0},
};

static bool check_node(const Instance *node, Error *error) {
    static const char *const kinds[] = {"dataset", "model", "loss", "metric", "optimizer"};
    static const struct {
        const char *field, *owners;
    } owned[] = {
        {"input", "model"},        {"pred_key", "loss or metric"}, {"target_key", "loss or metric"},
        {"weight", "loss"},        {"params", "optimizer"},        {"losses", "optimizer"},
        {"scheduler", "optimizer"}};
    const char *kind = NULL;
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        if (!instance_has(node, kinds[i])) continue;
        if (kind) return instance_fail(node, kinds[i], error, "the node has a %s already", kind);
        kind = kinds[i];
    }
    if (!kind)
        return instance_fail(node, NULL, error,
                             "a node needs a dataset, model, loss, metric or optimizer");
    for (int i = 0; i < COUNT_OF(owned); i++)
        if (instance_has(node, owned[i].field) && !strstr(owned[i].owners, kind))
            return instance_fail(node, owned[i].field, error, "is for a node with a %s",
                                 owned[i].owners);
    if (nn_is_tag_name(node->name)) return true;
    instance_fail(node, NULL, error, "a node cannot have this name");
    return error_hint(error, NN_TAG_RULE);
}

const Component node_record =
    COMPONENT("node", NodeSettings, node_fields, "a part of the task graph", .check = check_node);

static const Field phase_fields[] = {
    FIELD_STRINGS(PhaseSettings, modes, null,
                  "which take turns, a step each; null is the phase's name"),
    FIELD_INT(PhaseSettings, epochs, null, "its length; the last one's may be left to num_epochs",
              .min = 1, .max = 1e9),
    FIELD_INT(PhaseSettings, steps, null, "or its length in steps", .min = 1, .max = 1e15),
    FIELD_STRINGS(PhaseSettings, freeze, "[]", "paths or globs of parameters that it leaves alone"),
    {0},
};

static bool check_phase(const Instance *instance, Error *error) {
    const PhaseSettings *phase = instance->self;
    return !phase->epochs || !phase->steps ||
           instance_fail(instance, "steps", error, "a phase has `epochs` or `steps`, not both");
}

const Component phase_record = COMPONENT("phase", PhaseSettings, phase_fields,
                                         "a stretch of a task graph's run", .check = check_phase);

PhaseSettings phase_settings(const Phase *phase) {
    return phase->instance ? *(const PhaseSettings *)phase->instance->self : (PhaseSettings){0};
}

Course *course_of(Arena *arena, const Config *config, Error *error) {
    const Settings *settings = settings_of(config);
    const TaskType *type = settings->task->type;
    Course *course = NEW(arena, Course);
    if (type->outline) return type->outline(arena, config->settings, course, error) ? course : NULL;
    if (settings->nodes.count || settings->phases.count) {
        instance_fail(config->settings, settings->nodes.count ? "nodes" : "phases", error,
                      "would do nothing under the task %s", type->component.name);
        error_hint(error, "set task=graph");
        return NULL;
    }
    PUSH(arena, &course->modes, (ModeOutline){.dataset = settings->dataset});
    PUSH(arena, &course->phases, (Phase){0});
    PUSH(arena, &course->phases.items->turns, 0);
    return course;
}

const Value *course_data(Arena *arena, const Instance *root) {
    Value *all = value_new(arena, VALUE_LIST, (Origin){0});
    InstanceList nodes = ((const Settings *)root->self)->nodes;
    for (int i = -1; i < nodes.count; i++) {
        const Value *dataset = value_get((i < 0 ? root : nodes.items[i])->value, "dataset");
        if (dataset) value_append(arena, all, value_copy(arena, dataset));
    }
    return all;
}
