// Tells the entries that were sent from those that were logged again, by their dates.
#include "core/loggers/wandb/place.h"

// Returns whether the mark's own step was among them.
static bool pass_sent(Arena *arena, const char *folder, Mark mark, JournalPlace *place) {
    JournalReader *reader = journal_read(arena, folder, *place);
    bool has_reached = false;
    for (const LogEntry *entry; (entry = journal_next(reader));) {
        if (!is_of_history(entry)) continue;
        if (entry->step > mark.step || !mark_covers(mark, entry)) break;
        has_reached = entry->step == mark.step;
        *place = journal_place(reader);
    }
    return has_reached;
}

// Returns whether the journal has got as far as the mark.
static bool pass_repeated(Lines lines, Mark mark, JournalPlace *place) {
    for (;;) {
        Arena *arena = arena_new();
        Line line;
        bool has_line = lines_next(&lines, arena, 0, &line);
        Mark own = has_line ? mark_of(line.values, 0) : (Mark){0};
        arena_free(arena);
        if (!has_line) return false;
        if (own.digest == mark.digest) *place = lines.place;
        if (own.step >= mark.step) return true;
    }
}

bool place_find(const char *folder, Mark mark, bool has_ended, JournalPlace *place) {
    Arena *arena = arena_new();
    bool is_settled = !mark.count || pass_sent(arena, folder, mark, place) ||
                      pass_repeated(lines_open(arena, folder, *place, has_ended), mark, place);
    arena_free(arena);
    return is_settled;
}
