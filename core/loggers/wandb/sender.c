// Joins the W&B run, and posts its two streams in batches.
#include "core/loggers/wandb/sender.h"

#include "core/base/log.h"
#include "core/loggers/wandb/ledger.h"
#include "core/loggers/wandb/place.h"
#include "core/train/run/summary.h"

#include <math.h>

#define HISTORY "wandb-history.jsonl"
#define SYSTEM "wandb-events.jsonl"
#define SUMMARY "wandb-summary.json"

// A batch ends once it has either.
enum { BATCH_BYTES = 2 << 20, BATCH_FILES = 16 };

static const char status_query[] =
    "query RunResumeStatus($project: String, $entity: String, $name: String!) { "
    "model(name: $project, entityName: $entity) { bucket(name: $name, missingOk: true) { "
    "id summaryMetrics historyLineCount historyTail eventsLineCount eventsTail } } }";

struct WandbSender {
    Arena *arena;
    const WandbOptions *options;
    const char *folder;
    Wandb wandb;
    Ledger ledger;

    bool has_joined; // since the last failure
    bool has_shown_url, has_warned_of_files;
    JournalPlace history_place, system_place;
    bool is_placed;     // history_place is where the next line begins
    json_t *summary;    // the last value of each key
    json_t *uploaded;   // as keys, the files that have arrived ahead of their lines
    size_t keys_known;  // to W&B's config
    int64_t first_line; // that was this sender's to send
};

// The lines of one request.
typedef struct {
    Arena *arena;
    json_t *texts;
    size_t bytes;
    const json_t *last;
    WandbFiles files;
} Parcel;

WandbSender *wandb_sender_open(Arena *arena, const WandbOptions *options, const char *folder,
                               Connection *connection, Error *error) {
    WandbSender *sender = NEW(arena, WandbSender);
    *sender = (WandbSender){arena,
                            options,
                            folder,
                            {connection},
                            .system_place = {ROWS_PASSED_OVER},
                            .summary = json_own(arena, json_object()),
                            .uploaded = json_own(arena, json_object())};
    return ledger_open(arena, folder, &sender->ledger, error) ? sender : NULL;
}

int64_t wandb_sent_count(const WandbSender *sender) {
    return sender->ledger.history.count - sender->first_line;
}

// The server is ahead if a reply was lost or this folder is a backup's. It may also be slow to
// count what it has taken. A tail is the text of an array of the texts of lines.
static Mark later_mark(Arena *arena, Mark own, const json_t *count, const json_t *tail) {
    if (json_integer_value(count) <= own.count) return own;
    const json_t *texts =
        json_own(arena, json_loads(json_is_string(tail) ? json_string_value(tail) : "", 0, NULL));
    const char *last = json_string_value(json_array_get(texts, json_array_size(texts) - 1));
    return mark_of(line_parse(arena, last), json_integer_value(count));
}

static void take_stock(WandbSender *sender, Arena *arena, const json_t *bucket) {
    Ledger *ledger = &sender->ledger;
    Mark history = later_mark(arena, ledger->history, wandb_field(bucket, "historyLineCount"),
                              wandb_field(bucket, "historyTail"));
    if (!history.count || history.count != ledger->history.count) {
        sender->history_place = (JournalPlace){0};
        sender->is_placed = false;
    }
    ledger->history = history;
    ledger->system = later_mark(arena, ledger->system, wandb_field(bucket, "eventsLineCount"),
                                wandb_field(bucket, "eventsTail"));
}

static bool upsert(WandbSender *sender, Arena *arena, WandbRun *run, json_t *fields, Error *error) {
    const char *config = portrait_config(arena, sender->folder, sender->summary, error);
    json_object_set_new(json_own(arena, fields), "config", json_from_text(config));
    if (!config || !wandb_upsert(&sender->wandb, arena, run, json_incref(fields), error))
        return false;
    sender->keys_known = json_object_size(sender->summary);
    return true;
}

static bool join(WandbSender *sender, Arena *arena, Error *error) {
    Ledger *ledger = &sender->ledger;
    WandbRun run = portrait_home(sender->options, ledger->run);
    if (!portrait_check(arena, sender->options, run, error)) return false;
    const json_t *bucket =
        wandb_field(wandb_query(&sender->wandb, arena, run, status_query, json_object(), error),
                    "model.bucket");
    if (failed(error)) return false;
    json_object_update_missing(
        sender->summary,
        line_parse(arena, json_string_value(wandb_field(bucket, "summaryMetrics"))));
    json_t *fields = portrait_labels(arena, sender->options, sender->folder, !bucket);
    json_object_set(fields, "id", wandb_field(bucket, "id"));
    if (!upsert(sender, arena, &run, fields, error)) return false;

    const char *url = wandb_run_url(arena, run);
    if (!bucket || !ledger->url || !str_equal(url, ledger->url))
        *ledger = (Ledger){.url = str_copy(sender->arena, url)};
    ledger->run = (WandbRun){str_copy(sender->arena, run.entity),
                             str_copy(sender->arena, run.project), run.id};
    take_stock(sender, arena, bucket);
    if (!sender->has_shown_url) {
        log_info("W&B run: %s", url);
        sender->first_line = ledger->history.count;
    }
    sender->has_shown_url = sender->has_joined = true;
    return true;
}

static Parcel parcel_new(void) {
    Arena *arena = arena_new();
    return (Parcel){arena, json_own(arena, json_array())};
}

static bool parcel_is_full(const Parcel *parcel) {
    return parcel->bytes >= BATCH_BYTES || parcel->files.count >= BATCH_FILES;
}

static void parcel_add(Parcel *parcel, Line line) {
    const char *text = line_format(parcel->arena, line.values);
    json_array_append_new(parcel->texts, json_string(text));
    parcel->bytes += strlen(text);
    parcel->last = line.values;
    for (int i = 0; i < line.files.count; i++)
        PUSH(parcel->arena, &parcel->files, line.files.items[i]);
}

static json_t *summary_message(const WandbSender *sender, Arena *arena) {
    json_object_set_new(sender->summary, "_wandb",
                        json_pack("{s:O*}", "runtime", wandb_field(sender->summary, "_runtime")));
    return json_pack("{s:{s:{s:i, s:[s]}}}", "files", SUMMARY, "offset", 0, "content",
                     line_format(arena, sender->summary));
}

// A storage that is full must not hold up the curves.
static bool upload(WandbSender *sender, const Parcel *parcel, Error *error) {
    WandbFiles left = {0};
    for (int i = 0; i < parcel->files.count; i++)
        if (!json_object_get(sender->uploaded, parcel->files.items[i].name))
            PUSH(parcel->arena, &left, parcel->files.items[i]);
    if (left.count) wandb_upload(&sender->wandb, parcel->arena, sender->ledger.run, left, error);
    for (int i = 0; i < left.count && left.items[i].has_arrived; i++)
        json_object_set_new(sender->uploaded, left.items[i].name, json_true());
    if (error->kind != ERROR_DATA || sender->wandb.connection->fault != FAULT_LASTING)
        return !failed(error);
    if (!sender->has_warned_of_files)
        log_warning("W&B will lack some of the run's samples: %s", error->message);
    sender->has_warned_of_files = true;
    *error = (Error){0};
    return true;
}

static json_t *keys_of(json_t *object) {
    json_t *keys = json_array();
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        json_array_append_new(keys, json_string(json_object_iter_key(at)));
    return keys;
}

// Adds the parcel to the message, and moves the stream's mark once that has arrived.
static bool post(WandbSender *sender, const Parcel *parcel, const char *stream, Mark *mark,
                 json_t *message, Error *error) {
    json_object_set_new(
        json_object_get(json_own(parcel->arena, message), "files"), stream,
        json_pack("{s:I, s:O}", "offset", (json_int_t)mark->count, "content", parcel->texts));
    if (!upload(sender, parcel, error)) return false;
    if (json_object_size(sender->uploaded))
        json_object_set_new(message, "uploaded", keys_of(sender->uploaded));
    if (!wandb_stream(&sender->wandb, parcel->arena, sender->ledger.run, json_incref(message),
                      error))
        return false;
    json_object_clear(sender->uploaded);
    *mark = mark_of(parcel->last, mark->count + (int64_t)json_array_size(parcel->texts));
    return true;
}

static bool send_history(WandbSender *sender, Arena *arena, bool has_ended, Error *error) {
    Ledger *ledger = &sender->ledger;
    Lines lines = lines_open(arena, sender->folder, sender->history_place, has_ended);
    while (lines.next && !failed(error)) {
        Parcel parcel = parcel_new();
        Line line;
        for (int64_t number = ledger->history.count;
             !parcel_is_full(&parcel) && lines_next(&lines, parcel.arena, number, &line);
             number++) {
            parcel_add(&parcel, line);
            json_object_update(sender->summary, line.values);
        }
        if (parcel.last && post(sender, &parcel, HISTORY, &ledger->history,
                                summary_message(sender, parcel.arena), error))
            sender->history_place = lines.place;
        arena_free(parcel.arena);
    }
    WandbRun run = ledger->run;
    return !failed(error) && (sender->keys_known == json_object_size(sender->summary) ||
                              upsert(sender, arena, &run, json_object(), error));
}

// The machine was in use for steps that are repeated too, so only the date counts.
static bool send_system(WandbSender *sender, Arena *arena, Error *error) {
    Mark *mark = &sender->ledger.system;
    JournalReader *reader = journal_read(arena, sender->folder, sender->system_place);
    for (bool has_more = true; has_more && !failed(error);) {
        Parcel parcel = parcel_new();
        const LogEntry *entry;
        while (!parcel_is_full(&parcel) && (entry = journal_next(reader)))
            if (entry->kind == ENTRY_SYSTEM && !mark_covers(*mark, entry))
                parcel_add(&parcel, (Line){line_of_system(parcel.arena, entry)});
        has_more = parcel_is_full(&parcel);
        if (!parcel.last ||
            post(sender, &parcel, SYSTEM, mark, json_pack("{s:{}}", "files"), error))
            sender->system_place = journal_place(reader);
        arena_free(parcel.arena);
    }
    return !failed(error);
}

// A run that was killed gets no exit code, and W&B then calls it crashed.
static bool send_end(WandbSender *sender, Arena *arena, RunStatus status, Error *error) {
    Wandb *wandb = &sender->wandb;
    WandbRun run = sender->ledger.run;
    portrait_add_results(arena, sender->folder, sender->summary);
    json_t *message = summary_message(sender, arena);
    if (status == RUN_STOPPED) json_object_set_new(message, "preempting", json_true());
    int code = status == RUN_FINISHED ? 0 : status == RUN_STOPPED ? ERROR_STOPPED : ERROR_RUN;
    return wandb_stream(wandb, arena, run, message, error) &&
           (status == RUN_RUNNING ||
            wandb_stream(wandb, arena, run,
                         json_pack("{s:b, s:i}", "complete", true, "exitcode", code), error));
}

static bool send_all(WandbSender *sender, Arena *arena, bool has_ended, Error *error) {
    if (!sender->has_joined && !join(sender, arena, error)) return false;
    Ledger before = sender->ledger;
    RunStatus status = has_ended ? summary_status(sender->folder) : RUN_RUNNING;
    sender->is_placed =
        sender->is_placed ||
        place_find(sender->folder, before.history, has_ended, &sender->history_place) ||
        status == RUN_FINISHED || status == RUN_FAILED;
    if ((sender->is_placed && !send_history(sender, arena, has_ended, error)) ||
        !send_system(sender, arena, error))
        return false;
    if (has_ended) return send_end(sender, arena, status, error);
    return sender->ledger.history.count != before.history.count ||
           sender->ledger.system.count != before.system.count ||
           wandb_stream(&sender->wandb, arena, before.run, json_object(), error);
}

// The server has the marks too, so a ledger that cannot be written is no failure.
bool wandb_send(WandbSender *sender, bool has_ended, Error *error) {
    Arena *arena = arena_new();
    sender->has_joined = send_all(sender, arena, has_ended, error);
    if (sender->has_shown_url) ledger_write(&sender->ledger, sender->folder, &(Error){0});
    arena_free(arena);
    return !failed(error);
}
