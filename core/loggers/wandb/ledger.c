// Reads and writes wandb.json.
#include "core/loggers/wandb/ledger.h"

#include "core/base/system.h"
#include "core/train/run/run_folder.h"

enum { LEDGER_FORMAT_VERSION = 1 };

#define MARK_FORMAT "{s:I, s:I, s:f, s:I}"

static json_t *mark_to_json(Mark mark) {
    return json_pack(MARK_FORMAT, "lines", (json_int_t)mark.count, "step", (json_int_t)mark.step,
                     "date", mark.date, "digest", (json_int_t)mark.digest);
}

// The server knows as much, so a damaged one costs nothing.
static Mark mark_from_json(json_t *json) {
    json_int_t count, step, digest;
    double date;
    bool is_sound = json_unpack(json, MARK_FORMAT, "lines", &count, "step", &step, "date", &date,
                                "digest", &digest) == 0 &&
                    count >= 0 && count <= INT32_MAX;
    return is_sound ? (Mark){count, step, date, digest} : (Mark){0};
}

bool ledger_write(const Ledger *ledger, const char *folder, Error *error) {
    Arena *arena = arena_new();
    json_t *json =
        json_pack("{s:i, s:s, s:o, s:o, s:o, s:o, s:o}", "format_version", LEDGER_FORMAT_VERSION,
                  "id", ledger->run.id, "entity", json_from_text(ledger->run.entity), "project",
                  json_from_text(ledger->run.project), "url", json_from_text(ledger->url),
                  "history", mark_to_json(ledger->history), "system", mark_to_json(ledger->system));
    json_write_file(path_join(arena, folder, RUN_WANDB), json_own(arena, json), error);
    arena_free(arena);
    return !failed(error);
}

static const char *text_at(const json_t *json, const char *key) {
    const json_t *text = json_object_get(json, key);
    return json_string_length(text) ? json_string_value(text) : NULL;
}

bool ledger_open(Arena *arena, const char *folder, Ledger *ledger, Error *error) {
    const char *path = path_join(arena, folder, RUN_WANDB);
    if (!path_is_file(path)) {
        *ledger = (Ledger){.run.id = str_format(arena, "%.12s", system_random_name().text)};
        return ledger_write(ledger, folder, error);
    }
    const json_t *json = json_read_file(arena, path, error);
    *ledger = (Ledger){{text_at(json, "entity"), text_at(json, "project"), text_at(json, "id")},
                       text_at(json, "url"),
                       mark_from_json(json_object_get(json, "history")),
                       mark_from_json(json_object_get(json, "system"))};
    if (json_integer_value(json_object_get(json, "format_version")) > LEDGER_FORMAT_VERSION)
        return fail(error, ERROR_DATA, "%s is from a newer kiln", path);
    if (!ledger->run.id) fail(error, ERROR_DATA, "%s names no run", path);
    return !failed(error) || error_hint(error, "remove it, and the run is sent as a new one");
}
