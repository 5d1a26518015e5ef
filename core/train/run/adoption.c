// Completes a new run's config with what `load_checkpoint_path` has to offer.
#include "core/train/run/launch.h"

#include "core/base/log.h"
#include "core/config/scalar.h"
#include "core/losses/fixed_network.h"
#include "core/models/family.h"
#include "core/registry/help.h"
#include "core/train/run/lookup.h"
#include "core/train/run/provenance.h"
#include "core/train/run/remote_runs.h"
#include "core/train/setup/run_tokenizer.h"
#include "core/train/task/parts.h"

static bool has_field(Arena *arena, const Instance *instance, const char *name) {
    FieldHelpList fields = help_fields(arena, instance->kind, instance->component);
    for (int i = 0; i < fields.count; i++)
        if (str_equal(fields.items[i].name, name)) return true;
    return false;
}

static Value *numbers_to_value(Arena *arena, const double *numbers, int count) {
    Value *list = value_new(arena, VALUE_LIST, (Origin){0});
    for (int i = 0; i < count; i++)
        value_append(arena, list, value_float(arena, numbers[i], (Origin){0}));
    return list;
}

// What `load_checkpoint_path` has to offer a config.
typedef struct {
    const char *name; // one that will always mean the same weights
    Value *model;
    int64_t length; // of the rows of tokens that the model was made for; else 0
    Value *scale;   // NULL if it goes with the data's type
    Normalization normalization;
    bool lacks_normalization; // a published model of pictures that states none
    Value *plugins;
} Supply;

// What a model left to `auto` was the `length` of its first data, whatever the new data's is.
// Positions that have no weights can also reach a `wanted` length beyond it.
static void keep_length(Arena *arena, const Registry *registry, Value *model, int64_t length,
                        int64_t wanted) {
    const Value *target = value_get(model, "_target_");
    const void *type =
        value_is(target, VALUE_STRING) ? registry_find(registry, &layer_kind, target->text) : NULL;
    const Family *family = type ? family_of(type) : NULL;
    if (family && family->positions_field &&
        !value_is_number(value_get(model, family->positions_field)))
        value_set(arena, model, family->positions_field,
                  value_int(arena, family->positions_can_grow ? max_i64(length, wanted) : length,
                            model->origin));
    for (int i = 0; i < model->children.count; i++)
        keep_length(arena, registry, model->children.items[i], length, wanted);
}

static void supply_from_signature(const Signature *signature, Supply *supply) {
    const SampleField *input = signature_find(signature, "input");
    if (input && input->dtype == DTYPE_I32 && input->shape.rank == 1)
        supply->length = input->shape.dims[0] - !signature_find(signature, "target");
    if (input) supply->normalization = input->normalization;
}

static bool supply_from_run(Arena *arena, const Registry *registry, const ConfigRequest *request,
                            const char *run, Supply *supply, Error *error) {
    Checkpoint *checkpoint = lookup_checkpoint(arena, registry, run, *request, error);
    Value *saved = checkpoint ? checkpoint_config(arena, checkpoint, error) : NULL;
    const Signature *signature = saved ? checkpoint_signature(arena, checkpoint, error) : NULL;
    if (!signature) return false;
    checkpoint_close(checkpoint);
    *supply = (Supply){checkpoint->path, value_remove(saved, "model"),
                       .plugins = value_remove(saved, PLUGINS_KEY)};
    supply_from_signature(signature, supply);
    const Value *scale = value_find(saved, "dataset.scale");
    if (signature_find(signature, "input") && value_is_number(scale))
        supply->scale = value_copy(arena, scale);
    return true;
}

// Such a file has no config, so a scale counts as stated unless it is that of the data's type.
static bool supply_from_own_file(Arena *arena, const char *path, Supply *supply, Error *error) {
    const Signature *signature = provenance_signature(arena, path, error);
    const SampleField *input = signature ? signature_find(signature, "input") : NULL;
    if (!input) return !failed(error);
    supply_from_signature(signature, supply);
    const Normalization *steps = &input->normalization;
    if (steps->channels && steps->scale != (input->is_image ? 1.0 / 255 : 1))
        supply->scale = value_float(arena, steps->scale, (Origin){0});
    return true;
}

// The tensors' shapes show every other difference between two ViTs.
static void warn_of_other_heads(Arena *arena, const Pretrained *source, const Instance *model) {
    const Value *theirs = value_get(pretrained_model(arena, source, &(Error){0}), "num_heads");
    const Value *ours = value_get(model->value, "num_heads");
    if (theirs && ours && !value_equal(theirs, ours))
        log_warning("model.num_heads is %s, but %s was trained with %s", value_describe(ours).text,
                    source->name, value_describe(theirs).text);
}

static bool lacks_model(const Settings *settings) {
    return !settings->model && !settings->nodes.count;
}

static bool supply_from_published(Arena *arena, const Settings *settings, bool may_download,
                                  Supply *supply, Error *error) {
    const char *name = settings->load_checkpoint_path;
    if (lacks_model(settings) && !pretrained_check_model(arena, name, may_download, error))
        return false;
    const Pretrained *source = pretrained_open(arena, name, may_download, error);
    if (!source || (may_download && !tokenizer_fetch(settings, source->name, error))) return false;
    *supply = (Supply){source->name,
                       .normalization = {source->channels, .mean = source->mean, source->std}};
    supply->lacks_normalization = !source->channels && pretrained_is_repository(name) &&
                                  !json_object_get(source->config, "vocab_size");
    if (source->scale) supply->scale = value_float(arena, source->scale, (Origin){0});
    if (!supply_from_own_file(arena, name, supply, error)) return false;
    if (settings->model)
        warn_of_other_heads(arena, source, settings->model);
    else if (lacks_model(settings))
        supply->model = pretrained_model(arena, source, error);
    return !failed(error);
}

static void adopt_normalization(Arena *arena, const Supply *supply, Value *dataset) {
    if (supply->scale) value_set(arena, dataset, "scale", supply->scale);
    const Normalization *steps = &supply->normalization;
    if (!steps->channels) return;
    value_set(arena, dataset, "mean", numbers_to_value(arena, steps->mean, steps->channels));
    value_set(arena, dataset, "std", numbers_to_value(arena, steps->std, steps->channels));
    log_info("the inputs are normalised as they were for load_checkpoint_path");
}

// Whether kiln has such a layer says nothing, since a plugin's takes a built-in one's place.
static bool names_plugins_layer(const Value *model, const Value *plugins) {
    const Value *target = value_get(model, "_target_");
    for (int i = 0; value_is(target, VALUE_STRING) && i < plugins->children.count; i++) {
        const Value *layers = value_get(plugins->children.items[i], PLUGIN_LAYERS_KEY);
        for (int j = 0; layers && j < layers->children.count; j++)
            if (value_is_text(layers->children.items[j], target->text)) return true;
    }
    for (int i = 0; i < model->children.count; i++)
        if (names_plugins_layer(model->children.items[i], plugins)) return true;
    return false;
}

// The run's plugins come along only if the model needs them, since they may need trust.
static void adopt_model(Arena *arena, const Supply *supply, Config *config) {
    value_set(arena, config->tree, "model", supply->model);
    const Value *own = value_get(config->tree, PLUGINS_KEY);
    if (supply->plugins && !(own && own->children.count) &&
        names_plugins_layer(supply->model, supply->plugins))
        value_set(arena, config->tree, PLUGINS_KEY, supply->plugins);
}

// Writes into the config what it leaves to `load_checkpoint_path`, so that it is whole when saved.
static bool adopt_from_source(Arena *arena, const Registry *registry, const ConfigRequest *request,
                              Config *config, Error *error) {
    const Settings *settings = settings_of(config);
    const Instance *dataset = settings->dataset;
    const char *source = settings->load_checkpoint_path;
    if (!settings->resume_training &&
        (!fixed_networks_fetch(arena, settings->loss, error) ||
         (!request->is_replayed && !tokenizer_fetch(settings, NULL, error))))
        return false;
    if (settings->resume_training) return true;
    if (!parts_pin(arena, registry, request, config, error)) return false;
    if (!source) return true;
    Supply supply = {0};
    if (pretrained_is_source(source)
            ? !supply_from_published(arena, settings, !request->is_replayed, &supply, error)
            : !supply_from_run(arena, registry, request, source, &supply, error))
        return false;
    // `latest`, or an experiment's name, means another run as soon as this one has begun. A URL
    // stays, since its copy is this machine's alone.
    if (text_is_utf8(supply.name) && !is_url(value_get(config->tree, "load_checkpoint_path")->text))
        value_set(arena, config->tree, "load_checkpoint_path",
                  value_string(arena, supply.name, (Origin){0}));
    if (supply.model && lacks_model(settings)) adopt_model(arena, &supply, config);
    const Value *wanted = value_find(config->tree, "dataset.max_length");
    if (supply.length && value_get(config->tree, "model"))
        keep_length(arena, config->registry, value_get(config->tree, "model"), supply.length,
                    value_is_number(wanted) ? (int64_t)fmin(wanted->number, INT32_MAX) : 0);
    if (!dataset || !has_field(arena, dataset, "mean") || instance_has(dataset, "scale") ||
        instance_has(dataset, "mean") || instance_has(dataset, "std"))
        return true;
    adopt_normalization(arena, &supply, value_get(config->tree, "dataset"));
    if (supply.lacks_normalization)
        log_warning("%s does not say how its inputs were normalised; set dataset.mean and "
                    "dataset.std",
                    source);
    return true;
}

// A saved config that is not UTF-8 could never be read again.
static bool name_experiment(Arena *arena, Config *config, Error *error) {
    const char *name = config->composition.name;
    if (!text_is_utf8(name)) {
        fail(error, ERROR_CONFIG, "the experiment's name, %s, is not valid UTF-8", name);
        return error_hint(error, "rename its file, or set experiment_name");
    }
    value_set(arena, config->tree, "experiment_name", value_string(arena, name, (Origin){0}));
    return true;
}

Config *launch_config(Arena *arena, const Registry *registry, const ConfigRequest *request,
                      Error *error) {
    Config *config = settings_load(arena, registry, request, error);
    UrlPurpose purpose = request->is_replayed ? URLS_REPLAYED : URLS_NEW_RUN;
    if (!config || !config_fetch_urls(arena, config, purpose, error) ||
        !adopt_from_source(arena, registry, request, config, error))
        return NULL;
    if (!settings_of(config)->experiment_name && !name_experiment(arena, config, error))
        return NULL;
    // What was adopted may be someone else's, so nothing more is downloaded.
    bool is_ready = config_refresh(arena, registry, config, error) &&
                    config_fetch_urls(arena, config, URLS_REPLAYED, error);
    return is_ready ? config : NULL;
}
