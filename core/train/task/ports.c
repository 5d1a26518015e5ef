// Connects a model's named inputs and its heads to the fields of the data.
#include "core/train/task/ports.h"

#include "core/losses/distribution.h"

#include <ctype.h>

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static void add_keys(Arena *arena, const char *text, const char *prefix, StringList *keys) {
    for (const char *at = text; (at = strstr(at, prefix)); at++) {
        size_t length = strlen(prefix);
        while (is_word_character(at[length]))
            length++;
        const char *key = str_copy_n(arena, at, length);
        if (length > strlen(prefix) && (at == text || !is_word_character(at[-1])) &&
            !strings_contain(*keys, key))
            PUSH(arena, keys, key);
    }
}

static void find_keys(Arena *arena, const Value *value, StringList *keys) {
    if (value->key && str_equal(value->key, "dataset")) return;
    if (value_is(value, VALUE_STRING)) {
        add_keys(arena, value->text, "input/", keys);
        add_keys(arena, value->text, "target/", keys);
    }
    for (int i = 0; i < value->children.count; i++)
        find_keys(arena, value->children.items[i], keys);
}

StringList ports_wanted(Arena *arena, const Value *config) {
    StringList keys = {0};
    find_keys(arena, config, &keys);
    strings_sort(keys);
    return keys;
}

HeadSize ports_numbers_size(const SampleField *field, const Instance *loss) {
    const DistributionType *distribution = loss ? distribution_of(loss) : NULL;
    OutputParts parts = distribution ? distribution->parts(loss->self) : (OutputParts){1, 1};
    Shape shape = field->shape.rank ? field->shape : SHAPE(1);
    shape.dims[field->is_image ? 0 : shape.rank - 1] *= parts.count;
    return (HeadSize){.size = shape.dims[shape.rank - 1], shape, parts};
}

void ports_size_model(Model *model, HeadSize size) {
    model->output_size = size.size;
    model->output_shape = size.shape;
    model->output_parts = size.parts;
}

static void add_head(Task *task, const char *name, const SampleField *field, const LossTerm *term) {
    bool has_labels = term ? term->has_labels : field->num_classes;
    HeadSize size = has_labels ? (HeadSize){.size = field->num_classes}
                               : ports_numbers_size(field, term ? term->loss : NULL);
    size.name = name;
    PUSH(task->arena, &task->models.items[0]->head_sizes, size);
}

// Of two with one name, the later stands.
void ports_size_heads(Task *task) {
    for (const SampleField *field = task->signature->fields;
         field < task->signature->fields + task->signature->count; field++)
        if (str_starts_with(field->name, "target/"))
            add_head(task, field->name + strlen("target/"), field, NULL);
    for (int u = task->updates.count - 1; u >= 0; u--) {
        LossTermList terms = task->updates.items[u]->terms;
        for (int i = terms.count - 1; i >= 0; i--) {
            const LossTerm *term = &terms.items[i];
            const SampleField *field = signature_find(task->signature, term->target_key);
            if (field && str_starts_with(term->pred_key, "pred/"))
                add_head(task, term->pred_key + strlen("pred/"), field, term);
        }
    }
}

void ports_add_inputs(Task *task) {
    StringList keys = task->models.items[0]->named_inputs;
    for (int i = 0; i < keys.count; i++) {
        const SampleField *field = signature_find(task->signature, keys.items[i]);
        const char *name = keys.items[i] + strlen("input/");
        if (!field || signature_find(&task->inputs, name)) continue;
        task->inputs.fields[task->inputs.count] = *field;
        task->inputs.fields[task->inputs.count++].name = name;
    }
}

StringList ports_outputs(const Task *task) {
    return task->outputs.count ? task->outputs : task->models.items[0]->heads;
}

static const char *key_of(const TaskPass *pass, const char *name) {
    return str_format(pass->container.graph->arena, "pred/%s", name);
}

// The first that reads the output; NULL if there is none.
static const LossTerm *term_of(const TaskPass *pass, const char *name) {
    LossTermList terms = pass->task->updates.items[0]->terms;
    for (int i = 0; i < terms.count; i++)
        if (str_equal(terms.items[i].pred_key, key_of(pass, name))) return &terms.items[i];
    return NULL;
}

bool ports_is_pred(const TaskPass *pass, const char *name) {
    return container_find(&pass->container, key_of(pass, name)) ==
           container_find(&pass->container, "pred");
}

// Whether the loss takes the output as logits, and the task has made no estimate of them.
static bool stays_logits(const TaskPass *pass, const char *name) {
    const LossTerm *term = term_of(pass, name);
    return term && (term->has_labels || loss_takes_logits(term)) &&
           !container_scores(&pass->container, key_of(pass, name)).logits_key;
}

Tensor ports_output(TaskPass *pass, const char *name) {
    Tensor output = container_get(&pass->container, key_of(pass, name));
    const LossTerm *term = term_of(pass, name);
    if (!term || stays_logits(pass, name) || distribution_of(term->loss)) return output;
    const SampleField *field = signature_find(pass->task->signature, term->target_key);
    return field ? task_denormalize(field, output) : output;
}

static void interpret_output(TaskPass *pass, const char *name) {
    Container *container = &pass->container;
    const char *key = str_format(container->graph->arena, POST_PROCESSED "%s", name);
    const LossTerm *term = term_of(pass, name);
    Tensor output = ports_output(pass, name);
    if (!stays_logits(pass, name)) {
        Scores scores = container_scores(container, key_of(pass, name));
        container_set(container, key, output);
        if (scores.logits_key) container_entry(container, key)->scores = scores;
        return;
    }
    Tensor probabilities = loss_probabilities(term, output);
    int axis = term->has_labels ? loss_class_axis(term, output) : 0;
    container_set(container, key, axis ? k_squeeze(k_argmax(output, axis), axis) : probabilities);
    container_set(container, str_format(container->graph->arena, "%s_prob", key), probabilities);
}

void ports_interpret(TaskPass *pass) {
    StringList names = ports_outputs(pass->task);
    for (int i = 0; i < names.count; i++)
        if (!ports_is_pred(pass, names.items[i])) interpret_output(pass, names.items[i]);
}
