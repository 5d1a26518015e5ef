// Finds the files of a dataset of text, and tells their splits by their names.
#include "core/data/text/text_files.h"

#include "core/base/log.h"
#include "core/data/text/shards.h"
#include "core/formats/file_tree.h"

#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>

// The first word of the path that is a split's name: `wiki.valid.raw`, `data/test-00000.parquet`.
// A space parts no words, so `The Turing Test.txt` is a title.
static SplitId split_in(const char *path) {
    for (size_t length; *path; path += length + (path[length] != '\0')) {
        length = strcspn(path, "/._-");
        SplitId id = split_named(path, length);
        if (id != SPLIT_COUNT) return id;
    }
    return SPLIT_COUNT;
}

static const char *and_more(Arena *arena, const char *first, int count) {
    return count == 1 ? first : str_format(arena, "%s and %d more", first, count - 1);
}

// Beside Parquet or JSON Lines, other files are a README and the like.
static StringList leave_out_companions(Arena *arena, const char *folder, StringList names) {
    StringList kept = {0}, others = {0};
    for (int i = 0; i < names.count; i++) {
        bool has_rows = fnmatch("*.@(jsonl|ndjson|parquet)?(.gz|.zst|.zstd)", names.items[i],
                                FNM_CASEFOLD | FNM_EXTMATCH) == 0;
        PUSH(arena, has_rows ? &kept : &others, names.items[i]);
    }
    if (kept.count && others.count)
        log_info("%s holds Parquet or JSON Lines, so this is left out: %s", folder,
                 and_more(arena, others.items[0], others.count));
    return kept.count ? kept : others;
}

// Sets `*folder` to what the names are relative to.
static StringList find_names(Arena *arena, const char *path, const char **folder, Error *error) {
    StringList names = {0};
    *folder = "";
    if (path_is_folder(path)) {
        const FileTree *tree = file_tree_open(arena, *folder = path, error);
        if (tree) names = leave_out_companions(arena, path, file_tree_names(tree));
        if (!names.count) fail(error, ERROR_DATA, "the folder %s has no files", path);
    } else if (path_is_file(path)) {
        PUSH(arena, &names, path);
    } else {
        size_t fixed = strcspn(path, "*?[\\");
        while (fixed && path[fixed - 1] != '/')
            fixed--;
        *folder = str_copy_n(arena, path, fixed);
        glob_t found;
        for (size_t i = 0, any = !glob(path, 0, NULL, &found); any && i < found.gl_pathc; i++)
            PUSH(arena, &names, str_copy(arena, found.gl_pathv[i] + fixed));
        globfree(&found);
        if (!names.count) fail(error, ERROR_DATA, "there is no file or folder %s", path);
    }
    return names;
}

static void tell_splits(Arena *arena, TextFileList files) {
    for (SplitId id = SPLIT_VAL; id < SPLIT_COUNT; id++) {
        TextFileList own = text_files_of_split(arena, files, id);
        if (own.count)
            log_info("named for the %s split: %s", split_names[id],
                     and_more(arena, own.items[0].path, own.count));
    }
}

bool text_files_add(Arena *arena, const char *path, SplitId split, TextLayout layout,
                    TextFileList *files, Error *error) {
    if (shards_detect(path)) {
        PUSH(arena, files, (TextFile){path, SPLIT_TRAIN, layout, true});
        return true;
    }
    const char *folder;
    StringList names = find_names(arena, path, &folder, error);
    bool goes_by_names = false;
    for (int i = 0; i < names.count && names.count > 1 && split == SPLIT_COUNT; i++)
        goes_by_names |= split_in(names.items[i]) == SPLIT_TRAIN;
    for (int i = 0; i < names.count; i++) {
        SplitId own = goes_by_names ? split_in(names.items[i]) : split;
        PUSH(arena, files,
             (TextFile){path_join(arena, folder, names.items[i]),
                        own == SPLIT_COUNT ? SPLIT_TRAIN : own, layout});
    }
    if (goes_by_names)
        tell_splits(arena, (TextFileList){files->items + files->count - names.count, names.count});
    return !failed(error);
}

const char *text_files_stamp(Arena *arena, TextFileList files) {
    Text stamp = {.arena = arena};
    for (int i = 0; i < files.count; i++) {
        const TextFile *file = &files.items[i];
        TextLayout layout = file->layout;
        struct stat status = {0};
        stat(file->path, &status);
        text_printf(&stamp, "%s %d %lld %lld.%ld %lld.%ld %d %d\n",
                    path_absolute(arena, file->path), file->split, (long long)status.st_size,
                    (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                    (long long)status.st_ctim.tv_sec, status.st_ctim.tv_nsec, layout.join_rows,
                    layout.skip_bad);
        const char *keys[] = {layout.column, layout.prompt_column, layout.completion_column};
        for (int k = 0; k < COUNT_OF(keys); k++)
            text_printf(&stamp, "%s\n", keys[k] ? keys[k] : "");
    }
    return text_string(&stamp);
}

TextFileList text_files_of_split(Arena *arena, TextFileList files, SplitId split) {
    TextFileList chosen = {0};
    for (int i = 0; i < files.count; i++)
        if (files.items[i].split == split) PUSH(arena, &chosen, files.items[i]);
    return chosen;
}

int64_t text_batch_bytes(void) {
    return (int64_t)text_thread_count() << 21;
}

bool text_skip_bad(TextLayout layout, const Error *problem, TextTally *tally, Error *error) {
    tally->bad++;
    if (layout.skip_bad) return true;
    if (!failed(error)) *error = *problem;
    return error_hint(error, "mend it; dataset.skip_bad=true leaves out such records");
}

json_t *text_next_record(Records *records, TextLayout layout, TextTally *tally, Error *error) {
    for (;;) {
        Error problem = {0};
        json_t *record = records_next(records, &problem);
        if (!failed(&problem)) return record;
        if (!records_can_go_on(records)) *error = problem;
        if (failed(error) || !text_skip_bad(layout, &problem, tally, error)) return NULL;
    }
}
