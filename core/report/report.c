// Puts the runs' data into the page, whose own files are in page/.
#include "core/report/report.h"

#include "core/base/system.h"
#include "core/base/utf8.h"
#include "core/formats/base64.h"
#include "core/formats/sha256.h"
#include "core/report/facts.h"
#include "core/report/history.h"

extern const char report_html[], report_style[], report_script[];

struct Report {
    const char *title;
    StringList folders;
    LIST(History *) histories;
};

Report *report_new(Arena *arena, const char *title, StringList folders) {
    Report *report = NEW(arena, Report);
    *report = (Report){title, folders};
    for (int i = 0; i < folders.count; i++)
        PUSH(arena, &report->histories, history_new(arena, folders.items[i], folders.count));
    return report;
}

bool report_catch_up(Report *report) {
    bool has_gained = false;
    for (int i = 0; i < report->histories.count; i++)
        has_gained |= history_catch_up(report->histories.items[i]);
    return has_gained;
}

void report_warn_of_damage(const Report *report) {
    for (int i = 0; i < report->histories.count; i++)
        history_warn_of_damage(report->histories.items[i]);
}

static json_t *run_to_json(const Report *report, int index) {
    Arena *arena = arena_new();
    const char *folder = report->folders.items[index];
    History *history = report->histories.items[index];
    json_t *run = json_pack("{s:o}", "folder", json_from_text(folder));
    history_to_json(history, run);
    facts_add_outline(arena, folder, run);
    json_t *summary = json_object_get(run, "summary");
    const json_t *best_step = json_object_get(json_object_get(summary, "best"), "step");
    json_object_set_new(run, "at_best", history_row(history, json_integer_value(best_step)));
    if (report->folders.count == 1)
        facts_add_details(arena, folder, run);
    else
        json_object_del(summary, "tables");
    arena_free(arena);
    return run;
}

// JSON has `<` only in strings, and with none left, no text can end the element that holds it.
static const char *data_text(Arena *arena, const Report *report, double refresh_seconds) {
    json_t *runs = json_array();
    for (int i = 0; i < report->folders.count; i++)
        json_array_append_new(runs, run_to_json(report, i));
    json_t *data =
        json_own(arena, json_pack("{s:o, s:s, s:f, s:f, s:o}", "title",
                                  json_from_text(report->title), "version", KILN_VERSION, "date",
                                  system_date(), "refresh", refresh_seconds, "runs", runs));
    Text text = {.arena = arena};
    const char *rest = json_line(arena, data);
    for (const char *angle; (angle = strchr(rest, '<')); rest = angle + 1) {
        text_append_n(&text, rest, (size_t)(angle - rest));
        text_append(&text, "\\u003c");
    }
    text_append(&text, rest);
    return text.data;
}

// The page's policy lets no other script run.
static const char *script_hash(Arena *arena) {
    uint8_t digest[SHA256_DIGEST_SIZE];
    Sha256 hash = sha256_start();
    sha256_add(&hash, report_script, strlen(report_script));
    sha256_digest(&hash, sizeof digest, digest);
    Text text = {.arena = arena};
    text_append_base64(&text, (Bytes){digest, sizeof digest});
    return text.data;
}

Bytes report_page(Arena *arena, const Report *report, double refresh_seconds) {
    const char *const slots[][2] = {{"{{hash}}", script_hash(arena)},
                                    {"{{style}}", report_style},
                                    {"{{data}}", data_text(arena, report, refresh_seconds)},
                                    {"{{script}}", report_script}};
    Text page = {.arena = arena};
    const char *rest = report_html;
    for (int i = 0; i < COUNT_OF(slots); i++) {
        const char *slot = strstr(rest, slots[i][0]);
        text_append_n(&page, rest, (size_t)(slot - rest));
        text_append(&page, slots[i][1]);
        rest = slot + strlen(slots[i][0]);
    }
    text_append(&page, rest);
    return (Bytes){(const uint8_t *)page.data, page.length};
}

bool report_write(Report *report, const char *path, double refresh_seconds, Error *error) {
    Arena *arena = arena_new();
    Bytes page = report_page(arena, report, refresh_seconds);
    bool written = file_write(path, page.data, page.size, error);
    arena_free(arena);
    return written;
}
