// Keeps a folder of a storage like the run's own.
//
// Two runs must never write to one backup, though they may have one name, or come from one
// checkpoint. So each start or resume is a session with a random name, and the run folder and the
// backup each have a record of the sessions so far. A run may write to a backup whose last session
// is one of its own. Otherwise it takes another folder, whose name has that of its session: no
// storage can be relied on to let just one of two writers have a free name.
#include "core/train/backup/mirror.h"

#include "core/base/byte_map.h"
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/base/utf8.h"
#include "core/config/scalar.h"
#include "core/net/storage/storage.h"
#include "core/train/backup/backup.h"

#define OWN_RECORD "." BACKUP_RECORD

enum { NAME_DIGITS = 8 }; // of a session, in a folder's name

typedef struct {
    const char *folder; // within the destination
    StringList sessions;
} Record;

struct Mirror {
    Arena *arena;
    const BackupSettings *settings;
    const char *own_record; // its path
    const char *name;       // that a new folder's starts with
    Record record;
    ByteMap stored; // by name, the hash of the stamp of each file that this session has stored
    const char *place;
    bool may_recover;
};

// What is missing or malformed is left empty.
static Record record_parse(Arena *arena, const char *text) {
    const json_t *json = json_parse(arena, bytes_of_text(text), BACKUP_RECORD, &(Error){0});
    const char *folder = json_string_value(json_object_get(json, "folder"));
    Record record = {folder && storage_name_is_plain(folder) ? folder : NULL};
    return json_to_strings(arena, json_object_get(json, "sessions"), &record.sessions)
               ? record
               : (Record){0};
}

static Bytes record_format(Arena *arena, Record record) {
    json_t *json = json_pack("{s:o, s:o}", "folder", json_from_text(record.folder), "sessions",
                             json_from_strings(record.sessions));
    return bytes_of_text(json_indented(arena, json_own(arena, json)));
}

static const char *last_session(Record record) {
    return record.sessions.count ? record.sessions.items[record.sessions.count - 1] : "";
}

static void begin_session(Mirror *mirror, bool moves) {
    const char *session = str_copy(mirror->arena, system_random_name().text);
    PUSH(mirror->arena, &mirror->record.sessions, session);
    if (moves)
        mirror->record.folder =
            str_format(mirror->arena, "%s.%.*s", mirror->name, NAME_DIGITS, session);
}

// A full local disk must not stop the backup, so the run's own record may fail.
static bool claim(Mirror *mirror, Storage *storage, Error *error) {
    Arena *arena = storage->arena;
    Record record = mirror->record;
    const char *text;
    if (!storage_read_text(storage, path_join(arena, record.folder, BACKUP_RECORD), &text, error))
        return false;
    const char *writer = text ? last_session(record_parse(arena, text)) : NULL;
    if (writer && str_equal(writer, last_session(record))) return true;
    if (writer && !strings_contain(record.sessions, writer)) {
        log_warning("another run writes to %s now, so this one starts a backup of its own",
                    storage_place(storage, arena, record.folder));
        begin_session(mirror, true);
        record = mirror->record;
    }
    mirror->stored = (ByteMap){mirror->arena};
    Bytes bytes = record_format(arena, record);
    file_write(mirror->own_record, bytes.data, bytes.size, &(Error){0});
    if (!storage_write(storage, path_join(arena, record.folder, BACKUP_RECORD), bytes, error))
        return false;
    mirror->place = storage_place(storage, mirror->arena, mirror->record.folder);
    log_info("backing up to %s", mirror->place);
    return true;
}

static bool store_files(Mirror *mirror, Storage *storage, const Snapshot *snapshot, Error *error) {
    for (int i = 0; i < snapshot->files.count; i++) {
        SnapshotFile file = snapshot->files.items[i];
        MapEntry *stored = byte_map_add(&mirror->stored, bytes_of_text(file.name), 0);
        int64_t stamp = (int64_t)str_hash(file.stamp);
        if (stored->value != stamp &&
            !storage_write(storage, path_join(storage->arena, mirror->record.folder, file.name),
                           file.bytes, error))
            return false;
        stored->value = stamp;
    }
    return true;
}

static bool has_best(const Snapshot *snapshot) {
    for (int i = 0; i < snapshot->files.count; i++)
        if (str_equal(path_name(snapshot->files.items[i].name), BEST_CHECKPOINT)) return true;
    return false;
}

// As in a run folder, checkpoints past the snapshot's are ones that a resume fell back from.
static bool is_surplus(const Mirror *mirror, const Snapshot *snapshot, StoredFiles files,
                       const char *name) {
    if (strstr(name, PARTIAL_MARK)) return true;
    if (str_equal(name, BEST_CHECKPOINT)) return !has_best(snapshot);
    int64_t step = checkpoint_step_named(name), newer = 0;
    for (int i = 0; step >= 0 && i < files.count; i++) {
        int64_t other = checkpoint_step_named(path_name(files.items[i].name));
        newer += other > step && other <= snapshot->step;
    }
    return newer >= mirror->settings->keep;
}

static bool prune(const Mirror *mirror, Storage *storage, const Snapshot *snapshot, Error *error) {
    StoredFiles files;
    storage_list(storage, path_join(storage->arena, mirror->record.folder, RUN_CHECKPOINTS), &files,
                 error);
    for (int i = 0; i < files.count && !failed(error); i++)
        if (is_surplus(mirror, snapshot, files, path_name(files.items[i].name)))
            storage_remove(storage, files.items[i].name, error);
    return !failed(error);
}

// Each time has a connection of its own, and reads the credentials as they are by then.
bool mirror_store(Mirror *mirror, const Snapshot *snapshot, const atomic_bool *cancel,
                  Error *error) {
    Arena *arena = arena_new();
    Storage *storage = storage_open(arena, mirror->settings->destination, cancel, error);
    if (storage) storage->is_quiet = true;
    // A copy of this run may have claimed the folder at the same moment, which shows afterwards.
    bool stored = storage;
    for (int round = 0; round < 2 && stored; round++)
        stored = claim(mirror, storage, error) && store_files(mirror, storage, snapshot, error);
    stored = stored && (snapshot->step < 0 || prune(mirror, storage, snapshot, error));
    mirror->may_recover =
        storage && storage->retries && storage->connection->fault == FAULT_PASSING;
    arena_free(arena);
    return stored;
}

bool mirror_may_recover(const Mirror *mirror) {
    return mirror->may_recover;
}

const char *mirror_place(const Mirror *mirror) {
    return mirror->place;
}

// EXPERIMENT/NAME, where the name of a sweep's job starts with the sweep's.
static const char *usual_folder(Arena *arena, const Launch *launch) {
    const char *path = path_real(arena, launch->folder->path);
    const char *name = path_name(path), *parent = path_parent(arena, path);
    if (sweep_folder_exists(parent)) name = path_join(arena, path_name(parent), name);
    const char *folder = path_join(arena, settings_of(launch->config)->experiment_name, name);
    return storage_name_is_plain(folder) && text_is_utf8(folder) ? folder : "run";
}

Mirror *mirror_open(Arena *arena, const Launch *launch) {
    const BackupSettings *settings = &settings_of(launch->config)->remote_backup;
    Mirror *mirror = NEW(arena, Mirror);
    *mirror = (Mirror){arena,
                       settings,
                       path_join(arena, launch->folder->path, OWN_RECORD),
                       usual_folder(arena, launch),
                       .stored = {arena},
                       .place = settings->destination};
    Bytes bytes;
    if (file_read(arena, mirror->own_record, &bytes, &(Error){0}))
        mirror->record = record_parse(arena, (const char *)bytes.data);
    begin_session(mirror, !mirror->record.folder);
    return mirror;
}

bool mirror_exists(const char *folder) {
    Arena *arena = arena_new();
    bool exists = path_is_file(path_join(arena, folder, BACKUP_RECORD));
    arena_free(arena);
    return exists;
}

bool mirror_inherit(const RunFolder *folder, const char *earlier_folder, Error *error) {
    static const char *const names[][2] = {
        {RUN_LOG, RUN_LOG}, {RUN_WANDB, RUN_WANDB}, {BACKUP_RECORD, OWN_RECORD}};
    Arena *arena = arena_new();
    Bytes bytes;
    for (int i = 0; i < COUNT_OF(names); i++)
        if (file_map(arena, path_join(arena, earlier_folder, names[i][0]), &bytes, &(Error){0}))
            file_write(path_join(arena, folder->path, names[i][1]), bytes.data, bytes.size, error);
    arena_free(arena);
    return !failed(error);
}
