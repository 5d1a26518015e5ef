// Classification: a class for each sample, or under a binary loss, yes or no for each label.
#include "core/tasks/tasks.h"

// The term of the loss that takes the targets as class labels; NULL if they are yes or no.
static const LossTerm *label_term(const Task *task) {
    return loss_label_term(task->updates.items[0]->terms, NULL);
}

static void state_needs(const Settings *settings, DataNeeds *needs) {
    needs->targets = TARGETS_CLASSES;
}

// Its log-probabilities would all be read as "no".
static bool refuse_divergence(const Task *task, Error *error) {
    LossTermList terms = task->updates.items[0]->terms;
    for (const LossTerm *term = terms.items; term < terms.items + terms.count; term++) {
        if (!str_equal(term->loss->component->name, "kl_div") || !str_equal(term->pred_key, "pred"))
            continue;
        instance_fail(term->loss, NULL, error,
                      "classification needs a loss of labels beside kl_div");
        return error_hint(error, "for targets that are the classes' probabilities, set "
                                 "task=regression and loss=cross_entropy");
    }
    return true;
}

static bool setup(Task *task, Error *error) {
    const SampleField *target = task->target_field = task_require_field(task, "target", error);
    if (!target || (!label_term(task) && !refuse_divergence(task, error))) return false;
    if (label_term(task) && target->dtype != DTYPE_I32) {
        fail(error, ERROR_DATA, "classification needs integers as labels, and `target` is %s",
             sample_field_text(target).text);
        if (target->shape.rank == 1 && target->shape.dims[0] > 1)
            return error_hint(error, "%s", loss_labels_hint);
        return error_hint(error, "store them as integers; or set task=regression, or "
                                 "loss=bce_with_logits for yes-or-no targets");
    }
    if (!label_term(task) && !task_check_column_names(task, target, error)) return false;
    if (!label_term(task) && !loss_yes_or_no_term(task->updates.items[0]->terms) &&
        target->dtype == DTYPE_I32)
        PUSH(task->arena, &task->ranges, (FieldRange){target->name, {.count = 2}});
    task->models.items[0]->output_size =
        label_term(task) ? target->num_classes : shape_count(target->shape);
    return true;
}

static void interpret(TaskPass *pass) {
    Container *container = &pass->container;
    Tensor logits = container_get(container, "pred"), choice, probabilities;
    const LossTerm *labels = label_term(pass->task);
    if (labels) {
        int axis = loss_class_axis(labels, logits);
        choice = k_squeeze(k_argmax(logits, axis), axis);
        probabilities = k_softmax(logits, axis);
    } else if (shape_count(shape_tail(logits->shape)) == 1) {
        Tensor yes = k_reshape(logits, SHAPE(-1, 1));
        probabilities = k_concat((Tensor[]){k_sigmoid(k_neg(yes)), k_sigmoid(yes)}, 2, 1);
        choice = k_squeeze(k_argmax(probabilities, 1), 1);
    } else {
        choice = k_less(k_scalar(container->graph, 0), logits);
        probabilities = k_sigmoid(logits);
    }
    container_set(container, "post_processed/pred", choice);
    container_set(container, "post_processed/prob", probabilities);
    container_restate(container, "post_processed/logits", logits, "pred");
}

const TaskType classification_task = {
    COMPONENT_WITHOUT_FIELDS("classification", "predict the class in `target` from `input`"),
    .usual_loss = "cross_entropy",
    .usual_metric = "accuracy",
    .state_needs = state_needs,
    .answers = ANSWERS_CLASS,
    .setup = setup,
    .interpret = interpret,
};
