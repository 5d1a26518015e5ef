// The logger `tensorboard`. A resume may cut the journal back, and an event file can only grow. So
// each process writes the whole run to a new file, and no reader can find a step twice.
#include "core/base/system.h"
#include "core/loggers/loggers.h"
#include "core/loggers/tensorboard/convert.h"
#include "core/loggers/tensorboard/event_file.h"
#include "core/train/journal/reader.h"
#include "core/train/run/summary.h"

enum { BATCH_BYTES = 1 << 20 };

// TensorBoard itself looks no more often.
static const double seconds_between_writes = 5;

typedef struct {
    EventFile *file;
    Text unwritten; // records of all that comes before `place`
    JournalPlace place;
    Stamp reached;
    int64_t profiled; // the step of the last profile
} Board;

static bool flush(Board *board, Error *error) {
    if (!board->unwritten.length) return true;
    if (!event_file_append(board->file, &board->unwritten, error)) return false;
    board->unwritten.length = 0;
    return true;
}

// When the run's first process started.
static double start_date(const char *folder) {
    Arena *arena = arena_new();
    JournalReader *reader = journal_read(arena, folder, (JournalPlace){0});
    journal_next(reader);
    double date = journal_place(reader).date_zero;
    arena_free(arena);
    return date ? date : system_date();
}

static bool begin(Logger *logger, Board *board, Error *error) {
    if (!(board->file = event_file_create(logger->arena, logger->folder, error))) return false;
    board->unwritten.arena = logger->arena;
    board->reached.date = start_date(logger->folder);
    convert_setup(&board->unwritten, logger->folder, board->reached.date);
    return true;
}

static bool follow_journal(const char *folder, Board *board, Error *error) {
    Arena *arena = arena_new();
    JournalReader *reader = journal_read(arena, folder, board->place);
    for (const LogEntry *entry; !failed(error) && (entry = journal_next(reader));) {
        convert_entry(&board->unwritten, folder, entry);
        board->reached = (Stamp){entry->date, entry->step};
        if (board->unwritten.length >= BATCH_BYTES) flush(board, error);
    }
    board->place = journal_place(reader);
    arena_free(arena);
    convert_profiles(&board->unwritten, folder, &board->profiled, board->reached);
    return !failed(error);
}

static void end(const Logger *logger, Board *board) {
    const json_t *summary = summary_read(logger->arena, logger->folder);
    Stamp now = {system_date(), json_integer_value(json_object_get(summary, "step"))};
    convert_profiles(&board->unwritten, logger->folder, &board->profiled, now);
    convert_summary(&board->unwritten, logger->folder, summary, now);
    event_files_sweep(logger->folder);
}

static bool catch_up(Logger *logger, Error *error) {
    Board *board = logger->memory;
    logger->pause = seconds_between_writes;
    if (!(board->file || begin(logger, board, error)) || !flush(board, error) ||
        !follow_journal(logger->folder, board, error))
        return false;
    if (logger->is_last) end(logger, board);
    return flush(board, error);
}

const LoggerType tensorboard_logger = {
    COMPONENT_WITHOUT_FIELDS("tensorboard", "writes an event file in the run's folder"),
    .memory_size = sizeof(Board),
    .catch_up = catch_up,
};
