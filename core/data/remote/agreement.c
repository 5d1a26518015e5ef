// Compares what a client needs with what its server has made, where that makes a difference.
#include "core/data/remote/agreement.h"

#include "core/data/labels.h"

static bool has_pictures(const Signature *signature) {
    for (int i = 0; i < signature->count; i++)
        if (signature->fields[i].is_image) return true;
    return false;
}

// Masks and tokens have the ignored label written into them. Elsewhere it is only left out of the
// count of classes, which a negative one never changes.
static bool agree_on_ignored_label(DataNeeds a, DataNeeds b, const Signature *signature) {
    const SampleField *target = signature_find(signature, "target");
    if (!target || target->dtype != DTYPE_I32 ||
        (a.ignores_label == b.ignores_label && a.ignored_label == b.ignored_label))
        return true;
    return labels_are_classes(signature) && !(a.ignores_label && a.ignored_label >= 0) &&
           !(b.ignores_label && b.ignored_label >= 0);
}

static bool agree_on_targets(DataNeeds needs, const Signature *signature) {
    if (!signature->fields[0].columns || needs.targets == TARGETS_AS_FOUND) return true;
    return labels_are_classes(signature) == (needs.targets == TARGETS_CLASSES);
}

static const char *ignored_text(Arena *arena, DataNeeds needs) {
    return needs.ignores_label ? str_format(arena, "ignores the label %d", needs.ignored_label)
                               : "ignores no label";
}

// NULL if there is none.
static const char *difference_in_needs(Arena *arena, DataNeeds own, const Description *served) {
    const Signature *signature = &served->signature;
    DataNeeds theirs = served->needs;
    if (own.signed_pixels != theirs.signed_pixels && has_pictures(signature))
        return own.signed_pixels ? "this task generates pictures, and the server's does not"
                                 : "the server's task generates pictures, and this one does not";
    if (!agree_on_targets(own, signature))
        return str_format(arena, "the task needs %s as targets, and the server's table gives none",
                          own.targets == TARGETS_CLASSES ? "classes" : "numbers");
    if (!agree_on_ignored_label(own, theirs, signature))
        return str_format(arena, "the loss %s, and the server's %s", ignored_text(arena, own),
                          ignored_text(arena, theirs));
    for (int i = 0; i < own.keys.count; i++)
        if (!strings_contain(theirs.keys, own.keys.items[i]))
            return str_format(arena, "the config reads %s, which the server has not looked for",
                              own.keys.items[i]);
    return NULL;
}

// Whether the fields that both have agree in that part of their JSON.
static bool agree_in(Arena *arena, const Signature *a, const Signature *b, const char *part) {
    const json_t *of_a = json_object_get(json_own(arena, signature_to_json(a)), "fields");
    const json_t *of_b = json_object_get(json_own(arena, signature_to_json(b)), "fields");
    for (int i = 0; i < a->count; i++) {
        int j = signature_index(b, a->fields[i].name);
        if (j < 0) continue;
        const json_t *left = json_object_get(json_array_get(of_a, (size_t)i), part);
        const json_t *right = json_object_get(json_array_get(of_b, (size_t)j), part);
        if (left != right && !json_equal(left, right)) return false;
    }
    return true;
}

// A model normalises for itself, but a table's encodings are in the samples.
static bool check_trained(const Dataset *client, const Signature *served, Error *error) {
    const Signature *trained = client->options.trained;
    if (agree_in(client->arena, trained, served, "columns") &&
        agree_in(client->arena, trained, served, "series"))
        return true;
    instance_fail(client->instance, NULL, error,
                  "the server encodes its columns otherwise than the model was trained with");
    return error_hint(error, "serve the data that it was trained on, or evaluate on a local file");
}

static bool check_inherited(const Dataset *client, const Description *served, Error *error) {
    const Signature *earlier = client->options.inherited;
    if (!client->options.needs.starts_from_weights || !served->would_inherit ||
        (earlier && agree_in(client->arena, earlier, &served->signature, "columns") &&
         agree_in(client->arena, earlier, &served->signature, "normalization")))
        return true;
    bool is_table = served->signature.fields[0].columns;
    instance_fail(
        client->instance, NULL, error,
        "the server does not know the %s that the weights of load_checkpoint_path go with",
        is_table ? "encodings" : "normalisation");
    return error_hint(error, "give the server that load_checkpoint_path too%s",
                      is_table ? "" : ", or its dataset a scale, mean or std");
}

static bool check_tokenizer(const Dataset *client, const Tokenizer *served, Error *error) {
    TokenizerSource source = client->options.tokenizer;
    if (!served) return true;
    if (!source.ready) return !source.accept || source.accept(source.context, served, error);
    return str_equal(tokenizer_fingerprint(source.ready).text,
                     tokenizer_fingerprint(served).text) ||
           instance_fail(client->instance, NULL, error,
                         "the server's tokenizer is not the one that the model was trained with");
}

bool agreement_check(const Dataset *client, const Description *served, Error *error) {
    const char *difference = difference_in_needs(client->arena, client->options.needs, served);
    if (difference) {
        instance_fail(client->instance, NULL, error, "%s", difference);
        return error_hint(error, "serve the experiment that trains, with its task and loss");
    }
    return (client->options.trained ? check_trained(client, &served->signature, error)
                                    : check_inherited(client, served, error)) &&
           check_tokenizer(client, served->signature.tokenizer, error);
}
