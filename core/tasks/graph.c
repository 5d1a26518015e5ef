// A task that the config wires from named nodes. Each model node is a part of one model, under the
// node's name, so patterns, averages and checkpoints treat it as any other.
#include "core/metrics/metric.h"
#include "core/nn/layer.h"
#include "core/tasks/estimate.h"
#include "core/tasks/graph_wiring.h"
#include "core/tasks/tasks.h"

static const Field fields[] = {
    FIELD_STRING(
        GraphFields, mode, null,
        "the one that is evaluated, predicted and exported; null is the last phase's first"),
    {0},
};

// A key that a node gives, and where it was written.
typedef struct {
    const Instance *node;
    const char *field, *key;
} Wire;

typedef struct {
    InstanceList models;
    StringList *inputs; // by model
    LIST(Wire) wires;
    const char *main; // the node or tag that is also `pred`
} Circuit;

static const char *wire(Task *task, const Instance *node, const char *field, const char *key,
                        Error *error) {
    const char *of_dataset = str_equal(field, "target_key") ? "target" : "input";
    const char *own = wiring_key(task->arena, task->settings->nodes, task->mode, node, field, key,
                                 of_dataset, error);
    if (own && (str_starts_with(own, "input/") || str_starts_with(own, "target/")) &&
        !signature_find(task->signature, own)) {
        instance_fail(node, field, error, "the data of the mode %s has no %s", task->mode, own);
        error_hint(error, "the dataset `arrays` takes it from the array %s", strchr(own, '/') + 1);
    }
    if (own) PUSH(task->arena, &((Circuit *)task->context)->wires, (Wire){node, field, own});
    return own ? own : key;
}

static bool is_own(const Task *task, const Instance *node, const Instance *component) {
    return component && node_runs(node, task->mode);
}

static void add_terms(Task *task, const Instance *node, LossTermList *terms, Error *error) {
    const NodeSettings *own = node_of(node);
    LossTerm whole = {.weight = own->weight,
                      own->loss,
                      own->pred_key ? own->pred_key : "pred",
                      own->target_key ? own->target_key : "target",
                      .averaged = true};
    int first = terms->count;
    loss_add_part(task->arena, whole, node->name, terms);
    for (LossTerm *term = terms->items + first; term < terms->items + terms->count; term++) {
        if (!str_equal(term->pred_key, "pred"))
            term->pred_key = wire(task, node, "pred_key", term->pred_key, error);
        if (!str_equal(term->target_key, "target"))
            term->target_key = wire(task, node, "target_key", term->target_key, error);
    }
}

static bool check_losses(const Task *task, const Instance *optimizer, Error *error) {
    InstanceList nodes = task->settings->nodes;
    StringList names = {0}, wanted = node_of(optimizer)->losses;
    for (int i = 0; i < nodes.count; i++)
        if (node_of(nodes.items[i])->loss) PUSH(task->arena, &names, nodes.items[i]->name);
    for (int i = 0; i < wanted.count; i++)
        if (!strings_contain(names, wanted.items[i])) {
            instance_fail(optimizer, "losses", error, "there is no loss node named %s",
                          wanted.items[i]);
            return hint_nearest(error, wanted.items[i], names);
        }
    return true;
}

// `optimizer` is NULL for the one of the settings. Adds the losses that it takes to `taken`.
static bool add_update(Task *task, const Instance *optimizer, StringList *taken, Error *error) {
    InstanceList nodes = task->settings->nodes;
    NodeSettings own =
        optimizer ? *node_of(optimizer) : (NodeSettings){.optimizer = task->settings->optimizer};
    Update update = {optimizer && task->updates.count ? optimizer->name : NULL,
                     task->models.items[0],
                     .optimizer = own.optimizer,
                     .scheduler = own.scheduler,
                     .params = own.params,
                     .owner = optimizer ? optimizer->name : NULL};
    for (int i = 0; i < nodes.count; i++) {
        const Instance *node = nodes.items[i];
        if (!is_own(task, node, node_of(node)->loss) ||
            (own.losses.count && !strings_contain(own.losses, node->name)))
            continue;
        add_terms(task, node, &update.terms, error);
        PUSH(task->arena, taken, node->name);
    }
    if (optimizer && check_losses(task, optimizer, error) && !update.terms.count)
        instance_fail(optimizer, "losses", error, "none of them runs in the mode %s", task->mode);
    task_add_update(task, update);
    return !failed(error);
}

static bool add_updates(Task *task, Error *error) {
    InstanceList nodes = task->settings->nodes;
    StringList taken = {0};
    task->updates.count = 0;
    for (int i = 0; i < nodes.count; i++)
        if (is_own(task, nodes.items[i], node_of(nodes.items[i])->optimizer) &&
            !add_update(task, nodes.items[i], &taken, error))
            return false;
    if (!task->updates.count && !add_update(task, NULL, &taken, error)) return false;
    for (int i = 0; i < nodes.count; i++)
        if (is_own(task, nodes.items[i], node_of(nodes.items[i])->loss) &&
            !strings_contain(taken, nodes.items[i]->name))
            return instance_fail(nodes.items[i], NULL, error,
                                 "no optimizer lowers this loss in the mode %s", task->mode);
    return true;
}

static bool add_metric(Task *task, const Instance *node, Error *error) {
    static const char *const keys[] = {"pred_key", "target_key"};
    const Instance *written = node_of(node)->metric;
    Value *wired = value_copy(task->arena, written->value);
    for (int i = 0; i < COUNT_OF(keys); i++) {
        const Instance *owner = instance_has(written, keys[i]) ? written : node;
        const Value *key = value_get(owner->value, keys[i]);
        if (!value_is_null(key))
            value_set(task->arena, wired, keys[i],
                      value_string(task->arena, wire(task, owner, keys[i], key->text, error),
                                   key->origin));
    }
    Instance *metric =
        instantiate(task->arena, task->registry, &metric_kind, wired, written->path, error);
    if (metric) metric->name = node->name;
    return metric && !failed(error) && task_add_metric(task, metric, error);
}

// The mode's only model that no other reads.
static const char *last_model(const Task *task, const Circuit *circuit, Error *error) {
    StringList ends = {0};
    for (int m = 0; m < circuit->models.count; m++) {
        bool is_read = false;
        for (int other = 0; other < circuit->models.count; other++)
            for (int i = 0; i < circuit->inputs[other].count; i++)
                is_read |= str_equal(key_without_pred(circuit->inputs[other].items[i]),
                                     circuit->models.items[m]->name);
        if (!is_read) PUSH(task->arena, &ends, circuit->models.items[m]->name);
    }
    if (ends.count == 1) return ends.items[0];
    instance_fail(task->updates.items[0]->terms.items->loss, NULL, error,
                  "in the mode %s, `pred` could be any of %s", task->mode,
                  str_join(task->arena, ends, ", "));
    error_hint(error, "give its node a pred_key");
    return NULL;
}

// The first loss says what the mode predicts, and the others add outputs.
static bool find_outputs(Task *task, Circuit *circuit, Error *error) {
    LossTermList terms = task->updates.items[0]->terms;
    LossTerm *first = terms.items;
    circuit->main = key_without_pred(first->pred_key);
    if (circuit->main == first->pred_key && !(circuit->main = last_model(task, circuit, error)))
        return false;
    task->target_field = signature_find(task->signature, first->target_key);
    if (task->target_field && first->has_labels) {
        task->models.items[0]->output_size = task->target_field->num_classes;
    } else if (task->target_field) {
        if (str_starts_with(first->pred_key, "pred/")) first->pred_key = "pred";
        if (!estimate_set_up(task, task->target_field, error)) return false;
    }
    StringList outputs = {0};
    PUSH(task->arena, &outputs, circuit->main);
    for (int i = 1; i < terms.count; i++) {
        const char *name = key_without_pred(terms.items[i].pred_key);
        if (wiring_find(circuit->models, name) && !strings_contain(outputs, name))
            PUSH(task->arena, &outputs, name);
    }
    if (outputs.count > 1) task->outputs = outputs;
    return true;
}

static bool setup(Task *task, Error *error) {
    InstanceList nodes = task->settings->nodes;
    Circuit *circuit = task->context = NEW(task->arena, Circuit);
    circuit->models = wiring_models(task->arena, nodes, task->mode);
    circuit->inputs = NEW_ARRAY(task->arena, StringList, circuit->models.count);
    for (int m = 0; m < circuit->models.count; m++) {
        const Instance *node = circuit->models.items[m];
        StringList inputs = node_of(node)->input;
        if (!inputs.count) return instance_fail(node, "input", error, "is empty");
        for (int i = 0; i < inputs.count; i++)
            PUSH(task->arena, &circuit->inputs[m],
                 wire(task, node, "input", inputs.items[i], error));
    }
    if (failed(error) || !add_updates(task, error)) return false;
    for (int i = 0; i < nodes.count; i++)
        if (is_own(task, nodes.items[i], node_of(nodes.items[i])->metric) &&
            !add_metric(task, nodes.items[i], error))
            return false;
    return find_outputs(task, circuit, error);
}

// So that an unknown key is reported where it was written. `node` is NULL for all but the models.
static void check_wires(TaskPass *pass, const Instance *node) {
    const Circuit *circuit = pass->task->context;
    Graph *graph = pass->container.graph;
    for (const Wire *own = circuit->wires.items;
         pass->probing && own < circuit->wires.items + circuit->wires.count; own++) {
        if ((node && own->node != node) || str_starts_with(own->key, POST_PROCESSED) ||
            container_find(&pass->container, own->key))
            continue;
        const char *key = key_without_pred(own->key);
        instance_fail(own->node, own->field, &graph->error,
                      "there is no node, tag or field of the data named %s", key);
        StringList known = {0};
        for (int i = 0; i < pass->container.entries.count; i++)
            PUSH(graph->arena, &known, key_without_pred(pass->container.entries.items[i].key));
        hint_nearest(&graph->error, key, known);
    }
}

static void forward(TaskPass *pass) {
    const Circuit *circuit = pass->task->context;
    Container *container = &pass->container;
    Model *model = pass->task->models.items[0];
    Scope scope = task_begin_model(pass, model);
    scope.build->input_shape = shape_tail(container_get(container, "input")->shape);
    OpenLayer whole = layer_begin(scope, "graph");
    Tensor output = NULL;
    for (int i = 0; i < circuit->models.count; i++) {
        const Instance *node = circuit->models.items[i];
        Scope own = child(scope, node->name);
        check_wires(pass, node);
        Place outer = graph_enter(container->graph,
                                  (Place){own.path, "node", instance_origin(node, "input")});
        scope.build->input = container_get(container, "input");
        scope.build->input = nn_lookup_all(own, circuit->inputs[i]);
        graph_enter(container->graph, outer);
        bool is_main = str_equal(circuit->main, node->name);
        output = nn_head(own, node_of(node)->model, node->name, is_main, scope.build->input);
    }
    Tensor main = nn_find(scope, circuit->main);
    container_set(container, "pred", layer_end(whole, main ? main : output));
    if (main && pass->task->output_field) {
        estimate_set(pass, main);
        container_restate(container, str_format(container->graph->arena, "pred/%s", circuit->main),
                          container_get(container, "pred"), "pred");
    }
    check_wires(pass, NULL);
    task_end_model(pass, model, scope);
}

static void interpret(TaskPass *pass) {
    if (pass->task->updates.items[0]->terms.items[0].has_labels)
        classification_task.interpret(pass);
    else if (pass->task->output_field)
        estimate_interpret(pass);
    else
        task_interpret_estimate(pass);
}

static const char *const adjustable[] = {"mode", NULL};

const TaskType graph_task = {
    COMPONENT("graph", GraphFields, fields,
              "the settings `nodes` and `phases` say what is learned"),
    .adjustable_fields = adjustable,
    .outline = wiring_outline,
    .setup = setup,
    .forward = forward,
    .interpret = interpret,
};
