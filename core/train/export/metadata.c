// Describes a model's labels, encodings, tokenizer and normalisation.
#include "core/train/export/metadata.h"

#include "core/train/run/provenance.h"

// What weights mean nothing without.
static const struct {
    const char *key, *meaning;
} ties[] = {{"labels", "labels"},
            {"preprocessing", "normalisation"},
            {"columns", "column encodings"},
            {"targets", "target encodings"},
            {"series", "series layout"},
            {"tokenizer", "tokenizer"}};

// A model without data has nothing of its own, and passes on what came with its weights. Unless
// all of those were loaded, it may be another model.
static void pass_on(const Trained *trained, const char *key, json_t *metadata) {
    const Settings *settings = trained->task->settings;
    if (!task_is_bare(trained->task) || !settings->strict) return;
    json_t *value =
        json_object_get(provenance_metadata(trained->arena, settings->load_checkpoint_path), key);
    if (json_is_string(value)) json_object_set(metadata, key, value);
}

// A diffusion's input is a noisy sample, whose units are known all the same.
static const SampleField *described_input(const Task *task) {
    return task->output_field || !task->generated_field ? task->inputs.fields
                                                        : task->generated_field;
}

json_t *export_metadata(const Trained *trained, bool normalized_in_graph) {
    Arena *arena = trained->arena;
    const Task *task = trained->task;
    json_t *metadata = json_own(arena, json_pack("{s:s, s:s}", "kiln_version", KILN_VERSION, "task",
                                                 task->type->component.name));
    for (int i = 0; i < COUNT_OF(ties); i++)
        pass_on(trained, ties[i].key, metadata);
    provenance_describe(arena, metadata, task->signature, described_input(task), task->target_field,
                        normalized_in_graph);
    return metadata;
}

json_t *export_weights_metadata(const Trained *trained) {
    json_t *metadata = export_metadata(trained, false);
    json_object_set_new(metadata, "format", json_string("pt"));
    pass_on(trained, SIGNATURE_KEY, metadata);
    pass_on(trained, "tokenizer_config", metadata);
    if (!task_is_bare(trained->task))
        provenance_sign(trained->arena, metadata, trained->task->signature);
    return metadata;
}

// Of the fields that have the names of those which the task's model takes and gives.
static const json_t *ties_of(const Trained *trained, const Signature *signature) {
    const SampleField *input = described_input(trained->task),
                      *target = trained->task->target_field;
    json_t *metadata = json_own(trained->arena, json_object());
    provenance_describe(trained->arena, metadata, signature, signature_find(signature, input->name),
                        target ? signature_find(signature, target->name) : NULL, false);
    return metadata;
}

static StringList differing_ties(Arena *arena, const json_t *ours, const json_t *theirs) {
    StringList differing = {0};
    for (int i = 0; i < COUNT_OF(ties); i++) {
        const json_t *a = json_object_get(ours, ties[i].key),
                     *b = json_object_get(theirs, ties[i].key);
        if ((a || b) && !json_equal(a, b)) PUSH(arena, &differing, ties[i].meaning);
    }
    return differing;
}

bool export_check_weights(const Trained *trained, const char *path, Error *error) {
    Arena *arena = trained->arena;
    const json_t *theirs = provenance_metadata(arena, path);
    if (!theirs) return true;
    if (!task_is_bare(trained->task)) {
        Signature *signature = provenance_signature(arena, path, error);
        if (signature) signature->tokenizer = provenance_tokenizer(arena, path, error);
        if (failed(error)) return false;
        StringList differing = differing_ties(arena, ties_of(trained, trained->task->signature),
                                              ties_of(trained, signature));
        if (differing.count)
            fail(error, ERROR_CONFIG,
                 "%s was trained on other data than this model's: they differ in the %s", path,
                 str_join(arena, differing, " and "));
    } else if (trained->task->settings->export.preprocess &&
               (json_object_get(theirs, "preprocessing") || json_object_get(theirs, "columns"))) {
        fail(error, ERROR_CONFIG, "export.preprocess needs the data that %s was trained on", path);
    }
    return !failed(error) ||
           error_hint(error, "give --checkpoint the run that it was exported from");
}
