// Collects the jobs' results, and sorts them.
#include "core/train/sweep/ranking.h"

#include "core/base/byte_map.h"
#include "core/base/log.h"
#include "core/config/yaml.h"
#include "core/metrics/metric.h"
#include "core/train/journal/tail.h"

#include <stdlib.h>

// What a job's folder says of it.
typedef struct {
    const char *folder;
    RunStatus status;
    json_t *best, *final; // either may be null or NULL
} Record;

// A run that was killed has its best value in its checkpoints alone.
static Record read_record(Arena *arena, const char *folder) {
    json_t *summary = summary_read(arena, folder), *best = json_object_get(summary, "best");
    if (!best) best = json_object_get(run_folder_manifest(arena, folder), "best");
    return (Record){folder, summary_status(folder), best, json_object_get(summary, "final")};
}

static bool agree(const json_t *first, const json_t *second, const char *key) {
    return json_equal(json_object_get(first, key), json_object_get(second, key));
}

static void read_metrics(const char *monitor, json_t *row, Standing *standing) {
    json_t *value = json_object_get(row, monitor);
    if (!json_is_number(value)) return;
    standing->cost = json_number_value(value);
    standing->step = json_integer_value(json_object_get(row, "step"));
    json_object_set(standing->metrics, monitor, value);
    const char *key;
    json_object_foreach(row, key, value) {
        if (str_starts_with(key, "val/")) json_object_set(standing->metrics, key, value);
    }
}

// `rule` is the best of the job whose monitor and mode rank them all; NULL if none has one.
static Standing read_standing(Arena *arena, Record record, const json_t *rule,
                              const char *monitor) {
    Standing standing = {
        .status = record.status, .metrics = json_own(arena, json_object()), .cost = NAN};
    if (!rule) read_metrics(monitor, record.final, &standing);
    if (!agree(record.best, rule, "monitor") || !agree(record.best, rule, "mode")) return standing;
    json_t *step = json_object_get(record.best, "step");
    json_t *row = journal_row_up_to(arena, record.folder, json_integer_value(step));
    if (!json_equal(json_object_get(row, "step"), step))
        row = json_own(arena, json_pack("{s:O?}", "step", step));
    json_object_set(row, monitor, json_object_get(record.best, "value"));
    read_metrics(monitor, row, &standing);
    if (json_equal(json_object_get(rule, "mode"), json_own(arena, json_string("max"))))
        standing.cost = -standing.cost;
    return standing;
}

static bool is_ranked(const Standing *standing) {
    return standing->status == RUN_FINISHED && !isnan(standing->cost);
}

static int better_first(const void *first, const void *second) {
    const Standing *a = first, *b = second;
    if (is_ranked(a) != is_ranked(b)) return is_ranked(a) ? -1 : 1;
    if (!isnan(a->cost) != !isnan(b->cost)) return isnan(a->cost) ? 1 : -1;
    return a->cost < b->cost ? -1 : a->cost > b->cost ? 1 : a->job - b->job;
}

// NULL if it cannot be read.
static const Value *job_config(Arena *arena, const SweepFolder *sweep, int job) {
    return yaml_read(arena, path_join(arena, sweep_job_path(arena, sweep, job), RUN_CONFIG),
                     &(Error){0});
}

// The config of one of the jobs, if their losses differ and none names a monitor; else NULL.
static const Value *config_of_unlike_jobs(Arena *arena, const SweepFolder *sweep) {
    const Value *first = NULL;
    bool differ = false, names_monitor = false;
    for (int i = 0; i < sweep->jobs.count; i++) {
        Arena *scratch = arena_new();
        const Value *config = job_config(first ? scratch : arena, sweep, i);
        if (!first) first = config;
        const Value *loss = value_get(config, "loss"), *first_loss = value_get(first, "loss");
        differ |= loss && first_loss && !value_equal(loss, first_loss);
        names_monitor |= !value_is_null(value_find(config, "callbacks.checkpoint.monitor"));
        arena_free(scratch);
    }
    return differ && !names_monitor ? first : NULL;
}

// The metric that is logged as `key`; NULL if it is a loss, or nothing says which way is better.
static const MetricType *yardstick(const Registry *registry, const Value *config, const char *key) {
    // An interval is good at the right size, not at the least. A formula may be a score or an
    // error.
    static const char *neither_way[] = {"coverage", "interval_width", "expression"};
    if (!str_starts_with(key, "val/")) return NULL;
    const char *name = key + strlen("val/");
    const Value *target = value_get(value_get(value_get(config, "metrics"), name), "_target_");
    if (value_is(target, VALUE_STRING)) name = target->text;
    if (strings_contain((StringList){neither_way, COUNT_OF(neither_way)}, name)) return NULL;
    return (const MetricType *)registry_find(registry, &metric_kind, name);
}

static bool is_shared(const Ranking *ranking, const char *key) {
    for (int i = 0; i < ranking->standings.count; i++) {
        const Standing *standing = &ranking->standings.items[i];
        if (!isnan(standing->cost) && !json_is_number(json_object_get(standing->metrics, key)))
            return false;
    }
    return true;
}

// Each job keeps the step at which its own loss was best, since that is the checkpoint it has.
static bool rank_by_shared_metric(const Registry *registry, const Value *config, Ranking *ranking) {
    Standing *standings = ranking->standings.items;
    json_t *candidates = NULL, *value;
    for (int i = 0; i < ranking->standings.count && !candidates; i++)
        if (!isnan(standings[i].cost)) candidates = standings[i].metrics;
    const char *key;
    json_object_foreach(candidates, key, value) {
        const MetricType *metric = yardstick(registry, config, key);
        if (!metric || !is_shared(ranking, key)) continue;
        ranking->monitor = key;
        for (int i = 0; i < ranking->standings.count; i++)
            if (!isnan(standings[i].cost))
                standings[i].cost = (metric->higher_is_better ? -1 : 1) *
                                    json_number_value(json_object_get(standings[i].metrics, key));
        return true;
    }
    return false;
}

Ranking ranking_read(Arena *arena, const Registry *registry, const SweepFolder *sweep) {
    Ranking ranking = {"train/loss"};
    Record *records = NEW_ARRAY(arena, Record, sweep->jobs.count);
    const json_t *rule = NULL;
    for (int i = 0; i < sweep->jobs.count; i++) {
        records[i] = read_record(arena, sweep_job_path(arena, sweep, i));
        if (!rule && json_is_string(json_object_get(records[i].best, "monitor")))
            rule = records[i].best;
        if (json_object_get(records[i].final, "val/loss")) ranking.monitor = "val/loss";
    }
    if (rule) ranking.monitor = json_string_value(json_object_get(rule, "monitor"));
    for (int i = 0; i < sweep->jobs.count; i++) {
        PUSH(arena, &ranking.standings, read_standing(arena, records[i], rule, ranking.monitor));
        ranking.standings.items[i].job = i;
    }
    ranking.has_best = rule;
    const Value *config =
        str_ends_with(ranking.monitor, "/loss") ? config_of_unlike_jobs(arena, sweep) : NULL;
    if (config)
        ranking.losses = rank_by_shared_metric(registry, config, &ranking) ? LOSSES_PASSED_OVER
                                                                           : LOSSES_INCOMPARABLE;
    Standing *standings = ranking.standings.items;
    if (!standings) return ranking;
    qsort(standings, (size_t)ranking.standings.count, sizeof *standings, better_first);
    for (int i = 0; i < ranking.standings.count && is_ranked(&standings[i]); i++)
        standings[i].rank = i + 1;
    return ranking;
}

// What a config says of its data, as one text.
static const char *data_settings(Arena *arena, const Value *config) {
    static const char *const keys[] = {"dataset", "tokenizer", "chat_format",         "task",
                                       "plugins", "nodes",     "load_checkpoint_path"};
    Value *part = value_new(arena, VALUE_MAP, (Origin){0});
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (value_get(config, keys[i]))
            value_set(arena, part, keys[i], value_copy(arena, value_get(config, keys[i])));
    return yaml_format(arena, part);
}

void ranking_warn_of_changed_data(const SweepFolder *sweep) {
    Arena *arena = arena_new();
    ByteMap first_jobs = {arena};
    const char **fingerprints = NEW_ARRAY(arena, const char *, sweep->jobs.count);
    for (int job = 0; job < sweep->jobs.count; job++) {
        Arena *scratch = arena_new();
        const json_t *manifest = run_folder_manifest(scratch, sweep_job_path(scratch, sweep, job));
        const char *own = json_string_value(json_object_get(manifest, "data_fingerprint"));
        const Value *config = own ? job_config(scratch, sweep, job) : NULL;
        int first = job;
        if (config) {
            fingerprints[job] = str_copy(arena, own);
            first =
                (int)byte_map_add(&first_jobs, bytes_of_text(data_settings(scratch, config)), job)
                    ->value;
        }
        arena_free(scratch);
        if (!config || str_equal(fingerprints[job], fingerprints[first])) continue;
        log_warning("jobs %d and %d of %s name the same data and got different samples, so their "
                    "ranks may not "
                    "compare; if the files changed, delete the folders of the jobs that read the "
                    "wrong ones, and --resume",
                    first, job, sweep->path);
        break;
    }
    arena_free(arena);
}
