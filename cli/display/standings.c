// Lays a ranking out in rows and columns.
#include "cli/display/standings.h"

#include "cli/display/table.h"
#include "core/config/scalar.h"
#include "core/config/yaml.h"
#include "core/formats/csv_writer.h"

#include <stdio.h>

// The table is made when no job runs, so one that says it does was killed.
static const char *status_name(RunStatus status) {
    return run_status_names[status == RUN_RUNNING ? RUN_STOPPED : status];
}

static json_t *count_or_null(int64_t count) {
    return count ? json_integer(count) : json_null();
}

// `exact` keeps numbers as numbers; a terminal would round those.
static void add_swept(Arena *arena, json_t *row, const Value *swept, bool exact) {
    static const char *own_columns[] = {"rank", "job", "status", "step"};
    for (int i = 0; i < swept->children.count; i++) {
        const Value *value = swept->children.items[i];
        bool clashes =
            strings_contain((StringList){own_columns, COUNT_OF(own_columns)}, value->key);
        const char *text = value->type == VALUE_STRING ? value->text
                           : value->type == VALUE_FLOAT
                               ? str_copy(arena, float_text(value->number).text)
                               : yaml_format_inline(arena, value);
        json_object_set_new(row, clashes ? str_format(arena, "+%s", value->key) : value->key,
                            exact && value_is_number(value) ? json_from_value(value)
                                                            : json_from_text(text));
    }
}

// Every row has every column.
static json_t *flat_rows(Arena *arena, const SweepFolder *sweep, Ranking ranking, bool exact) {
    json_t *rows = json_own(arena, json_array());
    json_t *blank = json_own(arena, json_pack("{s:n}", ranking.monitor)), *value;
    const char *key;
    for (int i = 0; i < ranking.standings.count; i++)
        json_object_foreach(ranking.standings.items[i].metrics, key, value)
            json_object_set_new(blank, key, json_null());
    for (int i = 0; i < ranking.standings.count; i++) {
        Standing standing = ranking.standings.items[i];
        json_t *row =
            json_pack("{s:o, s:i}", "rank", count_or_null(standing.rank), "job", standing.job);
        add_swept(arena, row, sweep->jobs.items[standing.job].swept, exact);
        json_object_set_new(row, "status", json_string(status_name(standing.status)));
        json_object_set_new(row, ranking.has_best && !exact ? "best step" : "step",
                            count_or_null(standing.step));
        json_object_update(row, blank);
        json_object_update(row, standing.metrics);
        json_array_append_new(rows, row);
    }
    return rows;
}

void print_swept_values(const Invocation *call, const SweepFolder *sweep) {
    json_t *rows = json_own(call->arena, json_array());
    bool as_json = option_given(call, "json");
    for (int i = 0; i < sweep->jobs.count; i++) {
        json_t *row = json_pack("{s:i}", "job", i);
        if (as_json)
            json_object_set_new(row, "swept", json_from_value(sweep->jobs.items[i].swept));
        else
            add_swept(call->arena, row, sweep->jobs.items[i].swept, false);
        json_array_append_new(rows, row);
    }
    (as_json ? print_json : print_table)(call->arena, rows);
}

static json_t *standings_to_json(Arena *arena, const SweepFolder *sweep, Ranking ranking) {
    json_t *jobs = json_array();
    for (int i = 0; i < ranking.standings.count; i++) {
        Standing standing = ranking.standings.items[i];
        json_array_append_new(
            jobs, json_pack("{s:o, s:i, s:o, s:o, s:s, s:o, s:O}", "rank",
                            count_or_null(standing.rank), "job", standing.job, "run",
                            json_from_text(sweep_job_path(arena, sweep, standing.job)), "swept",
                            json_from_value(sweep->jobs.items[standing.job].swept), "status",
                            status_name(standing.status), "step", count_or_null(standing.step),
                            "metrics", standing.metrics));
    }
    return jobs;
}

// The sweep is saved, whether or not anyone still reads its output.
void print_standings(const Invocation *call, const SweepFolder *sweep, Ranking ranking,
                     RunStatus status) {
    Arena *arena = call->arena;
    if (option_given(call, "json"))
        print_json(arena, json_own(arena, json_pack("{s:o, s:s, s:o, s:o}", "sweep",
                                                    json_from_text(sweep->path), "status",
                                                    run_status_names[status], "monitor",
                                                    json_from_text(ranking.monitor), "jobs",
                                                    standings_to_json(arena, sweep, ranking))));
    else
        print_table(arena, flat_rows(arena, sweep, ranking, false));
    fflush(stdout);
    clearerr(stdout);
}

bool write_standings(Arena *arena, const SweepFolder *sweep, Ranking ranking, Error *error) {
    json_t *rows = flat_rows(arena, sweep, ranking, true), *value;
    CsvWriter csv = {.text.arena = arena};
    const char *key;
    json_object_foreach(json_array_get(rows, 0), key, value) csv_write_text(&csv, key);
    csv_end_row(&csv);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_object_foreach(json_array_get(rows, i), key, value) {
            if (json_is_integer(value))
                csv_write_integer(&csv, json_integer_value(value));
            else if (json_is_real(value))
                csv_write_double(&csv, json_real_value(value));
            else
                csv_write_text(&csv, json_is_string(value) ? json_string_value(value) : "");
        }
        csv_end_row(&csv);
    }
    return file_write(path_join(arena, sweep->path, SWEEP_TABLE), csv.text.data, csv.text.length,
                      error);
}
