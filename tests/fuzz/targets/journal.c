// Fuzzes a run's journal: reading it, looking into its end, and cutting it for a resume.
#include "core/train/journal/cut.h"
#include "core/train/journal/reader.h"
#include "tests/fuzz/fuzzer.h"

bool fuzz_journal(Arena *arena, Bytes input, Error *error) {
    static const char *const names[] = {RUN_METRICS, RUN_RECORDS, RUN_SUMMARY, "samples/a"};
    InputFiles files = input_files(arena, input);
    INSIST(path_is_folder("run/samples") || folder_make("run/samples", error));
    for (int i = 0; i < COUNT_OF(names); i++)
        input_save(path_join(arena, "run", names[i]), input_file(files, names[i]));

    JournalReader *reader = journal_read(arena, "run", (JournalPlace){0});
    for (const LogEntry *entry; (entry = journal_next(reader));) {
        json_line(arena, log_entry_to_json(arena, entry));
        if (entry->kind == ENTRY_HISTOGRAM) histogram_edge(&entry->histogram, 1);
    }
    journal_row_up_to(arena, "run", 2);
    journal_last_value(arena, "run", "val/loss");
    if (!journal_cut("run", "run", (Milestone){input.size % 4, input.size / 4 % 2}, error))
        return false;
    JournalDamage damage = journal_damage(reader);
    return (!damage.rows && !damage.records) || fail(error, ERROR_DATA, "some lines are damaged");
}
