// Thins out a key's frames, and reads the files of those that are shown.
#include "core/report/reel.h"

#include "core/report/media.h"

#include <math.h>

struct Reel {
    EntryKind kind;
    const char *key;
    json_t *frames; // a frame keeps the `content` of its `file` for as long as it is shown
    int64_t seen, stride;
    bool ends_off_beat; // the last frame is there only as the newest
};

Reel *reel_new(Arena *arena, const LogEntry *like) {
    Reel reel = {like->kind, str_copy(arena, like->key), json_own(arena, json_array()), 0, 1};
    return arena_copy(arena, &reel, sizeof reel);
}

bool reel_has_files(const Reel *reel) {
    return reel->kind != ENTRY_HISTOGRAM;
}

// Bins are given in hundredths of the fullest, and one that is not empty never as 0.
static json_t *histogram_content(const Histogram *histogram) {
    Text bins = {.arena = arena_new()};
    double fullest = 1, count = fmax((double)histogram->count, 1), mean = histogram->sum / count;
    for (int i = 0; i < HISTOGRAM_BINS; i++)
        fullest = fmax(fullest, (double)histogram->counts[i]);
    text_printf(&bins, "%.5g,%.5g,%.5g,%.5g", histogram->min, histogram->max, mean,
                sqrt(fmax(histogram->sum_of_squares / count - mean * mean, 0)));
    for (int i = 0; i < HISTOGRAM_BINS; i++)
        text_printf(&bins, ",%.0f", ceil(100 * (double)histogram->counts[i] / fullest));
    json_t *content = json_string(bins.data);
    arena_free(bins.arena);
    return content;
}

void reel_add(Reel *reel, const LogEntry *entry, int limit) {
    json_t *frames = reel->frames;
    if (reel->ends_off_beat) json_array_remove(frames, json_array_size(frames) - 1);
    for (; (int)json_array_size(frames) >= limit; reel->stride *= 2)
        for (size_t i = 1; i < json_array_size(frames); i++)
            json_array_remove(frames, i);
    reel->ends_off_beat = reel->seen++ % reel->stride;
    json_array_append_new(
        frames,
        json_pack("{s:I, s:o}", "step", (json_int_t)entry->step, entry->file ? "file" : "content",
                  entry->file ? json_string(entry->file) : histogram_content(&entry->histogram)));
}

// NULL if the file cannot be read.
static json_t *content_of(const Reel *reel, json_t *frame, const char *folder) {
    const char *file = json_string_value(json_object_get(frame, "file"));
    if (!json_object_get(frame, "content"))
        json_object_set_new(frame, "content",
                            reel->kind == ENTRY_IMAGE  ? media_picture(folder, file)
                            : reel->kind == ENTRY_TEXT ? media_text(folder, file)
                                                       : media_points(folder, file));
    return json_object_get(frame, "content");
}

// Whether the frame at `age`, which is 0 for the newest, is one of `shown` evenly spread ones.
static bool is_shown(int64_t age, int64_t count, int64_t shown) {
    for (int64_t i = 0; i < shown; i++)
        if (age == i * (count - 1) / max_i64(shown - 1, 1)) return true;
    return false;
}

json_t *reel_to_json(Reel *reel, const char *folder, int64_t share, int64_t most, int64_t *spent) {
    static const char *const kinds[ENTRY_KINDS] = {[ENTRY_IMAGE] = "image",
                                                   [ENTRY_TEXT] = "text",
                                                   [ENTRY_POINTS] = "points",
                                                   [ENTRY_HISTOGRAM] = "histogram"};
    json_t *frames = json_array();
    int64_t count = (int64_t)json_array_size(reel->frames), shown = count;
    *spent = 0;
    for (int64_t age = 0; age < count; age++) {
        json_t *frame = json_array_get(reel->frames, (size_t)(count - 1 - age));
        json_t *content = is_shown(age, count, shown) ? content_of(reel, frame, folder) : NULL;
        int64_t bytes = reel_has_files(reel) ? (int64_t)json_string_length(content) : 0;
        bool is_newest = !json_array_size(frames);
        if (bytes && is_newest) shown = max_i64(1, min_i64(count, share / bytes));
        if (!content || *spent + bytes > (is_newest ? most : share)) {
            json_object_del(frame, "content");
            continue;
        }
        *spent += bytes;
        json_array_insert_new(frames, 0,
                              json_pack("[O, O]", json_object_get(frame, "step"), content));
    }
    if (json_array_size(frames))
        return json_pack("{s:s, s:o, s:I, s:o}", "kind", kinds[reel->kind], "key",
                         json_from_text(reel->key), "logged", (json_int_t)reel->seen, "frames",
                         frames);
    json_decref(frames);
    return NULL;
}
