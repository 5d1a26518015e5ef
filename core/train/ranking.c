// Collects the jobs' results, and sorts them.
#include "core/train/ranking.h"

#include "core/train/history.h"

#include <stdlib.h>

#define FALLBACK_MONITOR "train/loss"

static const char *monitor_of(const json_t *summary) {
    return json_string_value(json_object_get(json_object_get(summary, "best"), "monitor"));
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

static Standing read_standing(Arena *arena, const char *folder, const json_t *summary,
                              const char *monitor) {
    Standing standing = {
        .status = summary_status(folder), .metrics = json_own(arena, json_object()), .cost = NAN};
    const json_t *best = json_object_get(summary, "best");
    if (!monitor) {
        read_metrics(FALLBACK_MONITOR, json_object_get(summary, "final"), &standing);
    } else if (monitor_of(summary) && str_equal(monitor_of(summary), monitor)) {
        json_t *row = history_row_at(arena, path_join(arena, folder, RUN_METRICS),
                                     json_integer_value(json_object_get(best, "step")));
        if (!row) row = json_own(arena, json_pack("{s:O?}", "step", json_object_get(best, "step")));
        json_object_set(row, monitor, json_object_get(best, "value"));
        read_metrics(monitor, row, &standing);
        const char *mode = json_string_value(json_object_get(best, "mode"));
        if (mode && str_equal(mode, "max")) standing.cost = -standing.cost;
    }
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
    Ranking ranking = {0};
    LIST(json_t *) summaries = {0};
    for (int i = 0; i < sweep->jobs.count; i++) {
        PUSH(arena, &summaries, summary_read(arena, sweep_job_path(arena, sweep, i)));
        if (!ranking.monitor) ranking.monitor = monitor_of(summaries.items[i]);
    }
    for (int i = 0; i < summaries.count; i++) {
        PUSH(arena, &ranking.standings,
             read_standing(arena, sweep_job_path(arena, sweep, i), summaries.items[i],
                           ranking.monitor));
        ranking.standings.items[i].job = i;
    }
    Standing *standings = ranking.standings.items;
    if (standings)
        qsort(standings, (size_t)ranking.standings.count, sizeof *standings, better_first);
    for (int i = 0; i < ranking.standings.count && is_ranked(&standings[i]); i++)
        standings[i].rank = i + 1;
    if (!ranking.monitor) ranking.monitor = FALLBACK_MONITOR;
    return ranking;
}
