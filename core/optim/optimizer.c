// What all optimizers share: their common fields, their state, and the walk over the parameters.
#include "core/optim/optimizer.h"

#include "core/nn/layer.h"

typedef struct {
    double lr, weight_decay;
    bool maximize;
} Common;

static const Field common_fields[] = {
    FIELD_FLOAT(Common, lr, auto, "the learning rate; auto is the setting `lr`", .min = 0,
                .nullable = true, .unset = NAN),
    FIELD_FLOAT(Common, weight_decay, auto,
                "pull towards zero; auto is 0.01 for adamw, 0.1 for muon, else 0", .min = 0,
                .nullable = true, .unset = NAN),
    FIELD_BOOL(Common, maximize, false, "whether to raise the loss instead"),
    {0},
};

const Kind optimizer_kind = {"optimizer", "how gradients move the parameters", common_fields,
                             sizeof(Common)};

static double first_set(double a, double b, double c) {
    return !isnan(a) ? a : !isnan(b) ? b : c;
}

double optimizer_lr(const Instance *optimizer, double setting) {
    const OptimizerType *type = optimizer->type;
    const Common *common = optimizer->common;
    return first_set(common->lr, setting, type->lr);
}

const Instance *optimizer_for(const Instance *optimizer, const Variable *parameter) {
    const OptimizerType *type = optimizer->type;
    const Instance *other = type->delegate ? type->delegate(optimizer->self, parameter) : NULL;
    return other ? optimizer_for(other, parameter) : optimizer;
}

bool optimizer_maximizes(const Instance *optimizer) {
    return ((const Common *)optimizer->common)->maximize;
}

bool optimizer_has_momentum(const Instance *optimizer) {
    const OptimizerType *type = optimizer->type;
    return type->has_momentum;
}

static Variable *state_variable(const ParameterStep *step, const char *name) {
    const char *path = str_format(step->value->graph->arena, "%s.%s", step->parameter->name, name);
    Variable *variable = store_find(step->state, path);
    return variable ? variable : store_add_like(step->state, path, step->parameter);
}

Tensor optimizer_state(const ParameterStep *step, const char *name) {
    return k_read(step->value->graph, state_variable(step, name));
}

Tensor optimizer_set_state(const ParameterStep *step, const char *name, Tensor value) {
    PUSH(value->graph->arena, step->results, (Binding){state_variable(step, name), value});
    return value;
}

Tensor optimizer_average(const ParameterStep *step, const char *name, double decay, Tensor value) {
    Tensor kept = k_mul_scalar(optimizer_state(step, name), decay);
    return optimizer_set_state(step, name, k_add(kept, k_mul_scalar(value, 1 - decay)));
}

Tensor optimizer_decayed_gradient(const ParameterStep *step) {
    if (step->weight_decay == 0) return step->gradient;
    return k_add(step->gradient, k_mul_scalar(step->value, step->weight_decay));
}

Tensor optimizer_momentum(const ParameterStep *step, double own) {
    if (step->momentum) return step->momentum;
    return own != 0 ? k_scalar(step->value->graph, own) : NULL;
}

BindingList optimizer_step(const Instance *optimizer, Store *state,
                           const ParameterGradient *gradients, int count, Tensor lr,
                           Tensor momentum) {
    const OptimizerType *type = optimizer->type;
    const Common *common = optimizer->common;
    Graph *graph = lr->graph;
    Place outer = graph_enter_component(graph, optimizer);
    BindingList results = {0};
    for (const ParameterGradient *entry = gradients; entry < gradients + count; entry++) {
        // The count stops at 2^24, where float32 ends and bias corrections have long been 1.
        const char *name =
            key_join(graph->arena, entry->counts_own_steps ? entry->parameter->name : "", "step");
        Variable *counter = store_find(state, name);
        if (!counter) counter = store_add(state, (Variable){name});
        Tensor steps = k_add_scalar(k_read(graph, counter), 1);
        ParameterStep step = {
            .value = k_read(graph, entry->parameter),
            .gradient = common->maximize ? k_neg(entry->gradient) : entry->gradient,
            .lr = entry->lr_scale == 1 ? lr : k_mul_scalar(lr, entry->lr_scale),
            .momentum = momentum,
            .step = steps,
            .weight_decay =
                first_set(entry->weight_decay, common->weight_decay, type->weight_decay),
            .parameter = entry->parameter,
            .state = state,
            .results = &results,
        };
        PUSH(graph->arena, &results,
             (Binding){entry->parameter, type->update(optimizer->self, &step)});
        PUSH(graph->arena, &results, (Binding){counter, steps});
    }
    graph_enter(graph, outer);
    return results;
}
