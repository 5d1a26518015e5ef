// Follows a journal, and shares out the page's room among its keys.
#include "core/report/history.h"

#include "core/base/byte_map.h"
#include "core/base/log.h"
#include "core/base/utf8.h"
#include "core/report/curve.h"
#include "core/report/reel.h"
#include "core/report/report.h"
#include "core/train/run/run_folder.h"

enum {
    PAGE_BUCKETS = 40000, // of about 50 bytes
    FEWEST_RUN_BUCKETS = 1600,
    MOST_CURVE_BUCKETS = 4096,
    FEWEST_CURVE_BUCKETS = 12,
    MAIN_WEIGHT = 8, // a main curve has the room of so many others
    CLOCK_BUCKETS = 256,
    PAGE_SAMPLE_BYTES = 1500 << 10,
    FEWEST_RUN_SAMPLE_BYTES = 32 << 10,
    PAGE_HISTOGRAMS = 4000, // of about 200 bytes
    MOST_REELS = 1000,
    MOST_FRAMES = 32,
    MOST_RIDGES = 20,
    FEWEST_RIDGES = 4,
    LONGEST_KEY = 300,
    MOST_NOTES = 200,
    BYTES_BETWEEN_MARKS = 256 << 10,
};

typedef struct {
    int weight;
    Curve curve;
    int64_t last_row; // how many rows had come before its last value
} WeightedCurve;

// A place in metrics.jsonl, and the last step before it.
typedef struct {
    int64_t step, offset;
} Mark;

struct History {
    Arena *arena;
    const char *folder;
    int runs;
    JournalPlace place;
    JournalDamage damage;
    int64_t step, epoch, rows;
    Curve clock;
    LIST(Mark) marks;
    ByteMap curve_keys, reel_keys; // the latter begin with a digit for their kind
    LIST(WeightedCurve) curves;    // in the order of the keys, as are the reels
    LIST(Reel *) reels;
    int weight;    // of all curves
    json_t *notes; // pairs of a step and a text
    bool has_left_out;
};

static void release(void *resource) {
    History *history = resource;
    curve_free(&history->clock);
    for (int i = 0; i < history->curves.count; i++)
        curve_free(&history->curves.items[i].curve);
}

History *history_new(Arena *arena, const char *folder, int runs) {
    History *history = NEW(arena, History);
    *history = (History){arena, folder, runs, .curve_keys.arena = arena, .reel_keys.arena = arena};
    history->notes = json_own(arena, json_array());
    PUSH(arena, &history->marks, (Mark){0});
    arena_defer(arena, release, history);
    return history;
}

// As against the statistics of single layers, which come in hundreds.
static bool is_main(const char *key) {
    return str_starts_with(key, "train/") || str_starts_with(key, "val/") ||
           strchr(key, '/') == strrchr(key, '/');
}

static int run_buckets(const History *history) {
    return (int)max_i64(PAGE_BUCKETS / history->runs, FEWEST_RUN_BUCKETS);
}

// NULL if there is no room for a new key. Some is kept for main ones, since validation comes late.
static WeightedCurve *curve_of(History *history, const char *key) {
    const MapEntry *known = byte_map_find(&history->curve_keys, bytes_of_text(key));
    if (known) return &history->curves.items[known->value];
    int room = run_buckets(history) / FEWEST_CURVE_BUCKETS;
    if (history->curves.count >= (is_main(key) ? room : room / 2) || strlen(key) > LONGEST_KEY) {
        history->has_left_out = true;
        return NULL;
    }
    byte_map_add(&history->curve_keys, bytes_of_text(key), history->curves.count);
    PUSH(history->arena, &history->curves, (WeightedCurve){is_main(key) ? MAIN_WEIGHT : 1});
    WeightedCurve *curve = &history->curves.items[history->curves.count - 1];
    history->weight += curve->weight;
    return curve;
}

static void add_scalars(History *history, const LogEntry *entry) {
    for (int i = 0; i < entry->scalars.count; i++) {
        WeightedCurve *own = curve_of(history, entry->scalars.items[i].key);
        if (!own || (own->curve.count && entry->step <= own->curve.last_step)) continue;
        int64_t share = run_buckets(history) * own->weight / history->weight;
        if (entry->kind == ENTRY_SCALARS && history->rows > own->last_row + 1)
            curve_pause(&own->curve, entry->step);
        own->last_row = history->rows;
        curve_add(&own->curve, entry->step, entry->scalars.items[i].value,
                  (int)max_i64(FEWEST_CURVE_BUCKETS, min_i64(share, MOST_CURVE_BUCKETS)));
    }
    if (entry->kind != ENTRY_SCALARS || entry->step <= history->step) return;
    curve_add(&history->clock, entry->step, entry->time,
              history->runs > 1 ? CLOCK_BUCKETS / 4 : CLOCK_BUCKETS);
    history->rows++;
    history->step = entry->step;
    history->epoch = entry->epoch;
}

static void add_frame(History *history, const LogEntry *entry) {
    if (history->runs > 1 && entry->kind != ENTRY_IMAGE && entry->kind != ENTRY_TEXT) return;
    Arena *scratch = arena_new();
    Bytes key = bytes_of_text(str_format(scratch, "%d%s", entry->kind, entry->key));
    const MapEntry *known = byte_map_find(&history->reel_keys, key);
    if (!known && history->reels.count < MOST_REELS && key.size <= LONGEST_KEY) {
        known = byte_map_add(&history->reel_keys, key, history->reels.count);
        PUSH(history->arena, &history->reels, reel_new(history->arena, entry));
    }
    arena_free(scratch);
    history->has_left_out |= !known;
    if (!known) return;
    int64_t ridges =
        max_i64(FEWEST_RIDGES, min_i64(PAGE_HISTOGRAMS / history->reels.count, MOST_RIDGES));
    reel_add(history->reels.items[known->value], entry,
             entry->kind == ENTRY_HISTOGRAM ? (int)ridges : MOST_FRAMES);
}

static void add_note(History *history, const LogEntry *entry) {
    if (json_array_size(history->notes) < MOST_NOTES && strlen(entry->text) <= LONGEST_KEY)
        json_array_append_new(history->notes,
                              json_pack("[I, s]", (json_int_t)entry->step, entry->text));
}

bool history_catch_up(History *history) {
    Arena *arena = arena_new();
    JournalPlace from = history->place;
    bool has_rows = report_own_file(arena, history->folder, RUN_METRICS);
    bool has_records = report_own_file(arena, history->folder, RUN_RECORDS), has_gained = false;
    JournalReader *reader =
        journal_read(arena, history->folder,
                     (JournalPlace){has_rows ? from.rows : -1, has_records ? from.records : -1,
                                    from.date_zero, from.step});
    for (const LogEntry *entry; (entry = journal_next(reader)); has_gained = true) {
        if (entry->kind == ENTRY_NOTE)
            add_note(history, entry);
        else if (entry->key)
            add_frame(history, entry);
        else
            add_scalars(history, entry);
        Mark here = {history->step, journal_place(reader).rows};
        if (here.offset >
            history->marks.items[history->marks.count - 1].offset + BYTES_BETWEEN_MARKS)
            PUSH(history->arena, &history->marks, here);
    }
    history->place = journal_place(reader);
    if (!has_rows) history->place.rows = from.rows;
    if (!has_records) history->place.records = from.records;
    history->damage = journal_damage(reader);
    arena_free(arena);
    return has_gained;
}

static void warn_of_lines(const History *history, const char *name, int64_t count) {
    if (count)
        log_warning("%lld line%s of %s cannot be read", (long long)count, count == 1 ? "" : "s",
                    path_join(history->arena, history->folder, name));
}

void history_warn_of_damage(const History *history) {
    warn_of_lines(history, RUN_METRICS, history->damage.rows);
    warn_of_lines(history, RUN_RECORDS, history->damage.records);
}

json_t *history_row(const History *history, int64_t step) {
    if (step < 1 || step > history->step) return NULL;
    const Mark *mark = &history->marks.items[history->marks.count - 1];
    while (mark->step >= step)
        mark--;
    Arena *arena = arena_new();
    JournalReader *reader =
        journal_read(arena, history->folder,
                     (JournalPlace){mark->offset, -1, history->place.date_zero, mark->step});
    const LogEntry *entry = journal_next(reader);
    while (entry && entry->step < step)
        entry = journal_next(reader);
    json_t *row = entry && entry->step == step ? json_object() : NULL;
    if (row) row_to_json(entry->scalars, row);
    arena_free(arena);
    return row;
}

// Each reel of files has an even share of the bytes that those before it have left.
static json_t *reels_to_json(History *history) {
    json_t *reels = json_array();
    int64_t bytes = max_i64(PAGE_SAMPLE_BYTES / history->runs, FEWEST_RUN_SAMPLE_BYTES),
            waiting = 0;
    for (int i = 0; i < history->reels.count; i++)
        waiting += reel_has_files(history->reels.items[i]);
    for (int i = 0; i < history->reels.count; i++) {
        Reel *reel = history->reels.items[i];
        int64_t share = reel_has_files(reel) ? bytes / waiting-- : 0, spent;
        json_t *json = reel_to_json(reel, history->folder, share, bytes, &spent);
        bytes -= spent;
        history->has_left_out |= !json;
        if (json) json_array_append_new(reels, json);
    }
    return reels;
}

void history_to_json(History *history, json_t *run) {
    json_t *curves = json_array(), *reels = reels_to_json(history);
    for (int i = 0; i < history->curves.count; i++) {
        Bytes key = history->curve_keys.entries.items[i].key;
        json_t *curve = curve_to_json(&history->curves.items[i].curve);
        json_object_set_new(curve, "key", json_stringn((const char *)key.data, key.size));
        json_array_append_new(curves, curve);
    }
    json_object_set(run, "notes", history->notes);
    json_object_update_new(
        run, json_pack("{s:o, s:o, s:o, s:b, s:I, s:I}", "clock", curve_to_json(&history->clock),
                       "curves", curves, "reels", reels, "keys_left_out", history->has_left_out,
                       "step", (json_int_t)history->step, "epoch", (json_int_t)history->epoch));
}
