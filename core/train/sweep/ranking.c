// Collects the jobs' results, and sorts them.
#include "core/train/sweep/ranking.h"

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

Ranking ranking_read(Arena *arena, const SweepFolder *sweep) {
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
    Standing *standings = ranking.standings.items;
    if (standings)
        qsort(standings, (size_t)ranking.standings.count, sizeof *standings, better_first);
    for (int i = 0; i < ranking.standings.count && is_ranked(&standings[i]); i++)
        standings[i].rank = i + 1;

    return ranking;
}
