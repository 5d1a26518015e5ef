// Tells the user what each of a table's columns has become.
#include "core/base/log.h"
#include "core/data/table/opening.h"

enum { MOST_LISTED = 30, CATEGORIES_SHOWN = 4 };

static const char *summary_of(Arena *arena, const ColumnEncoding *encoding) {
    if (encoding->type == COLUMN_NUMBER)
        return str_format(arena, "mean %.6g, std %.6g", encoding->mean, encoding->std);
    if (encoding->type == COLUMN_DATE)
        return str_format(arena, "mean %s, std %.4g days", date_text(encoding->mean, false).text,
                          encoding->std / DAY_SECONDS);
    StringList first = encoding->categories;
    first.count = (int)min_i64(first.count, CATEGORIES_SHOWN);
    return str_format(arena, "%d: %s%s", encoding->categories.count, str_join(arena, first, ", "),
                      first.count < encoding->categories.count ? ", ..." : "");
}

static void report_columns(const Opening *opening, json_t *report) {
    const DataTable *table = opening->source.table;
    const Signature *signature = &opening->dataset->signature;
    json_t *rows = json_array();
    for (int i = 0; i < table->names.count; i++)
        json_array_append_new(rows, json_pack("{s:o, s:s, s:n, s:n, s:o}", "column",
                                              json_from_text(table->names.items[i]), "role",
                                              "left out", "type", "missing", "values",
                                              json_from_text(opening->left_out[i])));
    for (int f = 0; f < signature->count; f++) {
        TakenColumns taken = f ? opening->source.targets : opening->source.features;
        for (int i = 0; i < taken.count; i++) {
            const ColumnEncoding *encoding = &signature->fields[f].columns->items[i];
            json_object_update_new(
                json_array_get(rows, (size_t)taken.items[i].index),
                json_pack("{s:s, s:s, s:I, s:o}", "role", f ? "target" : "feature", "type",
                          encoding_type_name(encoding->type), "missing",
                          (json_int_t)taken.items[i].cells.missing, "values",
                          json_from_text(summary_of(opening->scratch, encoding))));
        }
    }
    json_object_set_new(report, "columns", rows);
}

static void log_list(Arena *arena, const char *title, StringList items) {
    int more = (int)max_i64(0, items.count - MOST_LISTED);
    items.count -= more;
    if (items.count)
        log_info("  %s: %s%s", title, str_join(arena, items, ", "),
                 more ? str_format(arena, " and %d more", more) : "");
}

static const char *mention(Arena *arena, const ColumnEncoding *encoding, int64_t missing) {
    StringList notes = {0};
    if (encoding->categories.count)
        PUSH(arena, &notes, str_format(arena, "%d values", encoding->categories.count));
    if (missing) PUSH(arena, &notes, str_format(arena, "%lld missing", (long long)missing));
    return notes.count ? str_format(arena, "%s (%s)", encoding->name, str_join(arena, notes, ", "))
                       : encoding->name;
}

void describe_columns(const Opening *opening) {
    Arena *arena = opening->scratch;
    const TableSource *source = &opening->source;
    const Signature *signature = &opening->dataset->signature;
    if (opening->dataset->options.report && source->features.count) {
        report_columns(opening, opening->dataset->options.report);
        return;
    }
    StringList features[COLUMN_TEXT + 1] = {0}, targets = {0}, left_out = {0};
    for (int i = 0; i < source->features.count; i++) {
        const ColumnEncoding *encoding = &signature->fields[0].columns->items[i];
        PUSH(arena, &features[encoding->type],
             mention(arena, encoding, source->features.items[i].cells.missing));
    }
    for (int i = 0; i < source->targets.count; i++)
        PUSH(arena, &targets, mention(arena, &signature->fields[1].columns->items[i], 0));
    for (int i = 0; i < source->table->names.count; i++)
        if (opening->left_out[i])
            PUSH(arena, &left_out,
                 str_format(arena, "%s (%s)", source->table->names.items[i], opening->left_out[i]));
    log_info("%s has %lld rows", source->table->name, (long long)source->table->row_count);
    log_list(arena, "numbers", features[COLUMN_NUMBER]);
    log_list(arena, "dates", features[COLUMN_DATE]);
    log_list(arena, "categories", features[COLUMN_TEXT]);
    log_list(arena, "left out", left_out);
    log_list(arena, "target", targets);
}
