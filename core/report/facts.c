// Gathers a run's summary, config, mistakes, profile and diagram.
#include "core/report/facts.h"

#include "core/callbacks/mistakes.h"
#include "core/config/override.h"
#include "core/config/yaml.h"
#include "core/report/media.h"
#include "core/report/report.h"
#include "core/train/diagram/diagram.h"
#include "core/train/profiler.h"
#include "core/train/run/summary.h"

#include <stdlib.h>

enum { PROFILE_ROWS = 40 };

static bool has_branches(const Value *value) {
    for (int i = 0; i < value->children.count; i++)
        if (value->type == VALUE_MAP || has_branches(value->children.items[i])) return true;
    return false;
}

// A list of pairs of a name and a branch, since JavaScript reorders an object's keys.
static json_t *config_to_json(Arena *arena, const Value *value) {
    if (!has_branches(value)) return json_from_text(yaml_format_inline(arena, value));
    json_t *pairs = json_array();
    for (int i = 0; i < value->children.count; i++)
        json_array_append_new(pairs,
                              json_pack("[o, o]", json_from_text(value_child_name(arena, value, i)),
                                        config_to_json(arena, value->children.items[i])));
    return pairs;
}

static json_t *overrides_to_json(Arena *arena, const json_t *summary) {
    Recipe recipe = recipe_from_json(arena, json_object_get(summary, "recipe"));
    StringList typed = recipe_overrides(arena, &recipe);
    json_t *overrides = json_array();
    for (int i = 0; i < typed.count; i++)
        json_array_append_new(overrides,
                              json_pack("{s:o, s:o}", "text", json_from_text(typed.items[i]), "key",
                                        json_from_text(override_key(arena, typed.items[i]))));
    return overrides;
}

void facts_add_outline(Arena *arena, const char *folder, json_t *run) {
    json_t *summary =
        media_object(arena, folder, RUN_SUMMARY) ? summary_read_current(arena, folder) : NULL;
    json_object_set(run, "summary", summary);
    json_object_set_new(run, "overrides", overrides_to_json(arena, summary));

    const char *text = (const char *)media_bytes(arena, folder, RUN_CONFIG).data;
    const Value *config = text ? yaml_parse(arena, RUN_CONFIG, text, &(Error){0}) : NULL;
    if (value_is(config, VALUE_MAP) && config->children.count)
        json_object_set_new(run, "config", config_to_json(arena, config));
}

// As mistakes.json has it: the target, the prediction and the count of each cell that is not 0.
static void make_sparse(json_t *table) {
    const json_t *counts = json_object_get(table, "counts");
    if (!counts) return;
    json_t *cells = json_array();
    for (int i = 0; i < (int)json_array_size(counts); i++) {
        const json_t *row = json_array_get(counts, (size_t)i);
        for (int j = 0; j < (int)json_array_size(row); j++) {
            json_int_t count = json_integer_value(json_array_get(row, (size_t)j));
            if (count) json_array_append_new(cells, json_pack("[i, i, I]", i, j, count));
        }
    }
    json_object_set_new(table, "confusion", cells);
    json_object_del(table, "counts");
}

static json_t *latest_profile(Arena *arena, const char *folder) {
    StringList names = folder_list(arena, path_join(arena, folder, RUN_PROFILES));
    const char *latest = NULL;
    for (int i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (str_starts_with(name, "steps-") && str_ends_with(name, ".json") &&
            !str_ends_with(name, ".trace.json") && (!latest || strverscmp(name, latest) > 0))
            latest = name;
    }
    return latest ? media_object(arena, folder, path_join(arena, RUN_PROFILES, latest)) : NULL;
}

static double seconds_of(const json_t *row) {
    return json_number_value(json_object_get(row, "seconds"));
}

static void keep_slowest(json_t *profile, const char *table) {
    json_t *rows = json_object_get(profile, table), *kept = json_array();
    while (json_array_size(rows) && json_array_size(kept) < PROFILE_ROWS) {
        size_t slowest = 0;
        for (size_t i = 1; i < json_array_size(rows); i++)
            if (seconds_of(json_array_get(rows, i)) > seconds_of(json_array_get(rows, slowest)))
                slowest = i;
        json_array_append(kept, json_array_get(rows, slowest));
        json_array_remove(rows, slowest);
    }
    json_object_set_new(profile, table, kept);
}

void facts_add_details(Arena *arena, const char *folder, json_t *run) {
    const char *key;
    json_t *table;
    json_object_foreach(json_object_get(json_object_get(run, "summary"), "tables"), key, table) {
        make_sparse(table);
    }

    json_t *mistakes = media_object(arena, folder, MISTAKES_FILE);
    json_object_set(run, "mistakes", mistakes);
    json_object_del(mistakes, "picture");
    if (json_object_get(mistakes, "thumbnail"))
        json_object_set_new(mistakes, "picture", media_picture(folder, MISTAKES_PICTURES));

    json_t *profile = latest_profile(arena, folder);
    json_object_set(run, "profile", profile);
    json_object_del(profile, "instructions");
    keep_slowest(profile, "layers");
    keep_slowest(profile, "kernels");

    const Diagram *diagram =
        report_own_file(arena, folder, RUN_DIAGRAM) ? diagram_read(arena, folder) : NULL;
    if (diagram) json_object_set_new(run, "diagram", json_from_text(diagram_svg(arena, diagram)));
}
