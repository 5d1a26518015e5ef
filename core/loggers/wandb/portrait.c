// Describes a run by its folder's config.yaml and summary.json.
#include "core/loggers/wandb/portrait.h"

#include "core/config/yaml.h"
#include "core/train/sweep/sweep.h"

const char *portrait_project_fault(const char *project) {
    bool is_sound = *project && strlen(project) <= 128 && !strpbrk(project, "/\\#?%:");
    return is_sound ? NULL : "W&B takes 1 to 128 characters, and none of / \\ # ? % :";
}

const char *portrait_tags_fault(StringList tags) {
    for (int i = 0; i < tags.count; i++) {
        size_t characters = 0;
        for (const char *c = tags.items[i]; *c; c++)
            characters += (*c & 0xC0) != 0x80;
        if (!characters || characters > 64) return "W&B takes 1 to 64 characters for each";
    }
    return NULL;
}

static const char *given(const char *field, const char *variable) {
    return field ? field : net_variable(variable);
}

WandbRun portrait_home(const WandbOptions *options, WandbRun so_far) {
    if (options->project && so_far.project && !str_equal(options->project, so_far.project))
        so_far.entity = NULL;
    const char *entity = options->entity ? options->entity : so_far.entity;
    const char *project =
        given(options->project ? options->project : so_far.project, "WANDB_PROJECT");
    return (WandbRun){given(entity, "WANDB_ENTITY"), project ? project : "kiln", so_far.id};
}

static StringList tags_of(Arena *arena, const WandbOptions *options) {
    const char *variable = net_variable("WANDB_TAGS");
    if (options->tags.count || !variable) return options->tags;
    StringList tags = {0};
    char *rest = str_copy(arena, variable);
    for (const char *tag; (tag = strsep(&rest, ","));)
        if (*tag) PUSH(arena, &tags, tag);
    return tags;
}

bool portrait_check(Arena *arena, const WandbOptions *options, WandbRun home, Error *error) {
    const char *fault = portrait_project_fault(home.project);
    if (fault) {
        fail(error, ERROR_CONFIG, "the project %s: %s", home.project, fault);
        return error_hint(error, "WANDB_PROJECT is the project alone; a team goes in WANDB_ENTITY");
    }
    fault = portrait_tags_fault(tags_of(arena, options));
    return !fault || fail(error, ERROR_CONFIG, "WANDB_TAGS: %s", fault);
}

// EXPERIMENT/NAME, for a run's folder or a sweep's.
static const char *title_of(Arena *arena, const char *folder, const Value *config) {
    const Value *experiment = value_get(config, "experiment_name");
    return path_join(arena, value_is(experiment, VALUE_STRING) ? experiment->text : "",
                     path_name(folder));
}

// A sweep is a group, and its jobs are named after their values.
static void add_usual_names(Arena *arena, const char *folder, json_t *labels) {
    const Value *config = yaml_read(arena, path_join(arena, folder, RUN_CONFIG), &(Error){0});
    Occasion occasion = summary_recipe(arena, folder).occasion;
    const char *path = path_real(arena, folder), *above = path;
    while (occasion.in_sweep && strlen(above) > 1 && !sweep_folder_exists(above))
        above = path_parent(arena, above);
    const SweepFolder *sweep = sweep_folder_read(arena, above, &(Error){0});
    const char *name = "";
    if (sweep && occasion.job >= 0 && occasion.job < sweep->jobs.count) {
        name = sweep_label(arena, sweep->jobs.items[occasion.job].swept);
        json_object_set_new(labels, "groupName", json_from_text(title_of(arena, above, config)));
    }
    json_object_set_new(labels, "displayName",
                        json_from_text(*name ? name : title_of(arena, path, config)));
}

json_t *portrait_labels(Arena *arena, const WandbOptions *options, const char *folder,
                        bool is_new) {
    const char *const texts[][2] = {{"displayName", given(options->name, "WANDB_NAME")},
                                    {"groupName", given(options->group, "WANDB_RUN_GROUP")},
                                    {"notes", given(options->notes, "WANDB_NOTES")}};
    json_t *labels = json_object();
    if (is_new) add_usual_names(arena, folder, labels);
    for (int i = 0; i < COUNT_OF(texts); i++)
        if (texts[i][1]) json_object_set_new(labels, texts[i][0], json_from_text(texts[i][1]));
    StringList tags = tags_of(arena, options);
    if (tags.count) json_object_set_new(labels, "tags", json_from_strings(tags));
    return labels;
}

// The keys are the numbers of a MetricRecord's fields: 1 is its name, and 5 the position of its
// axis in this list.
static json_t *metrics_of(const json_t *summary) {
    json_t *metrics = json_pack("[{s:s}]", "1", "step"), *value;
    const char *key;
    json_object_foreach((json_t *)summary, key, value) {
        if (key[0] != '_' && !str_equal(key, "step"))
            json_array_append_new(metrics, json_pack("{s:s, s:i}", "1", key, "5", 1));
    }
    return metrics;
}

// Without `t`, W&B's client takes a run for one that never started.
const char *portrait_config(Arena *arena, const char *folder, const json_t *summary, Error *error) {
    const Value *config = yaml_read(arena, path_join(arena, folder, RUN_CONFIG), error);
    if (!config) return NULL;
    json_t *own = json_own(arena, json_pack("{s:{}, s:o}", "t", "m", metrics_of(summary)));
    Text text = {.arena = arena};
    text_printf(&text, "{\"_wandb\": {\"value\": %s}", json_line(arena, own));
    for (int i = 0; i < config->children.count; i++) {
        json_t *key = json_own(arena, json_from_text(value_child_name(arena, config, i)));
        text_printf(&text, ", %s: {\"value\": %s}", json_line(arena, key),
                    json_format_inline(arena, config->children.items[i]));
    }
    text_append(&text, "}");
    return text.data;
}

void portrait_add_results(Arena *arena, const char *folder, json_t *summary) {
    const json_t *results = summary_read(arena, folder);
    const char *monitor = json_string_value(wandb_field(results, "best.monitor"));
    if (monitor) {
        json_object_set(summary, str_format(arena, "best/%s", monitor),
                        wandb_field(results, "best.value"));
        json_object_set(summary, "best/step", wandb_field(results, "best.step"));
    }
    json_object_update(summary, wandb_field(results, "test"));
}
