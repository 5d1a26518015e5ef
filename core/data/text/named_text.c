// Published sets of text and conversations.
#include "core/base/log.h"
#include "core/data/named_data.h"
#include "core/data/text/text_datasets.h"
#include "core/net/repository.h"

typedef struct {
    TextFields text;
    bool download;
    int edition;
} NamedText;

#define NAMED_FIELDS(usual_fields)                                                             \
    FIELD_PATH(NamedText, text.paths[SPLIT_TRAIN], null,                                       \
               "a local copy, or any files of the same form", .name = "path"),                 \
        FIELD_BOOL(NamedText, download, true, "fetch the files if they are not in the cache"), \
        FIELD_INCLUDE(NamedText, text, usual_fields)

typedef struct {
    const char *repository;
    StringList files;
    const char *folder; // in kiln's data folder; NULL for the dataset's name
    int shards;         // how many of the training files to take; 0 for all
} HubSet;

static void add_parts(Arena *arena, HubSet *set, const char *stem, int count) {
    for (int i = 0; i < count; i++)
        PUSH(arena, &set->files, str_format(arena, "%s-%05d-of-%05d.parquet", stem, i, count));
}

static bool find_on_hub(Arena *arena, const Instance *instance, HubSet set, TextFileList *files,
                        Error *error) {
    const NamedText *self = instance->self;
    const char *address = str_format(arena, "hf://datasets/%s", set.repository);
    Repository cache = repository_open(arena, address, false, error), hub = {0};
    for (int i = 0; i < set.files.count && !failed(error); i++) {
        const char *name = set.files.items[i], *path = repository_file(&cache, name);
        if (!path && !hub.arena) hub = repository_open(arena, address, self->download, error);
        if (!path) path = repository_file(&hub, name);
        if (!path) repository_fail_missing(&hub, name);
        SplitId id = split_named(path_name(name), strcspn(path_name(name), "-"));
        PUSH(arena, files,
             (TextFile){path, id == SPLIT_COUNT ? SPLIT_TRAIN : id, self->text.layout});
    }
    if (!failed(error) && hub.arena) repository_pin(&hub);
    if (!failed(error)) return true;
    return error_rehint(error, "%s.path names a local copy, or other files of the same form",
                        instance->path);
}

static void keep_first_shards(const Instance *instance, const char *folder, int shards,
                              TextFileList *files) {
    int found = 0, kept = 0;
    for (int i = 0; i < files->count; i++)
        if (files->items[i].split != SPLIT_TRAIN || found++ < shards)
            files->items[kept++] = files->items[i];
    files->count = kept;
    if (found < shards)
        log_warning("%s.shards is %d, but %s holds only %d", instance->path, shards, folder, found);
    if (found > shards)
        log_info("%s.shards takes the first %d of the %d in %s", instance->path, shards, found,
                 folder);
}

// A typed `shards` is refused beside a path. A recipe's must give way to one.
static bool find_own(Arena *arena, const Instance *instance, int shards, TextFileList *files,
                     Error *error) {
    int before = text_files_of_split(arena, *files, SPLIT_TRAIN).count;
    if (!text_find_own(arena, instance, files, error)) return false;
    int found = text_files_of_split(arena, *files, SPLIT_TRAIN).count - before;
    if (shards && found > shards && instance_has(instance, "shards"))
        log_warning("%s.shards does nothing, since %s.path names the files: all %d are read",
                    instance->path, instance->path, found);
    return true;
}

// The user's own copy, else the files in kiln's data folder, else the Hub's.
static bool find_set(Arena *arena, const Instance *instance, HubSet set, TextFileList *files,
                     Error *error) {
    const TextFields *self = instance->self;
    if (self->paths[SPLIT_TRAIN]) return find_own(arena, instance, set.shards, files, error);
    const char *kept = path_join(arena, path_data_folder(arena),
                                 set.folder ? set.folder : instance->component->name);
    TextFileList published = {0};
    if (!path_is_folder(kept))
        find_on_hub(arena, instance, set, &published, error);
    else if (text_files_add(arena, kept, SPLIT_COUNT, self->layout, &published, error) &&
             set.shards)
        keep_first_shards(instance, kept, set.shards, &published);
    return !failed(error) && text_add_own(arena, instance, published, files, error);
}

static bool find_shakespeare(Arena *arena, const Instance *instance, TextFileList *files,
                             Error *error) {
    static const NamedData data = {
        "tiny_shakespeare",
        .mirrors = {
            "https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare/"}};
    const NamedText *self = instance->self;
    if (self->text.paths[SPLIT_TRAIN]) return text_find_own(arena, instance, files, error);
    TextFile file = {
        named_data_find(arena, &data, "input.txt",
                        "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed",
                        self->download, error),
        SPLIT_TRAIN, self->text.layout};
    return file.path && text_add_own(arena, instance, (TextFileList){&file, 1}, files, error);
}

static const Field shakespeare_fields[] = {NAMED_FIELDS(document_fields), {0}};

const DatasetType tiny_shakespeare_dataset = {
    COMPONENT("tiny_shakespeare", NamedText, shakespeare_fields, "1.1 MB of Shakespeare's plays"),
    .find_text = find_shakespeare,
    .open = text_open,
};

static bool find_wikitext(Arena *arena, const Instance *instance, TextFileList *files,
                          Error *error) {
    bool is_large = ((const NamedText *)instance->self)->edition == 1;
    HubSet set = {"Salesforce/wikitext", .folder = is_large ? "wikitext-103" : NULL};
    const char *folder = is_large ? "wikitext-103-raw-v1" : "wikitext-2-raw-v1";
    add_parts(arena, &set, path_join(arena, folder, "train"), 1 + is_large);
    add_parts(arena, &set, path_join(arena, folder, "validation"), 1);
    add_parts(arena, &set, path_join(arena, folder, "test"), 1);
    return find_set(arena, instance, set, files, error);
}

static const Field wikitext_fields[] = {
    FIELD_CHOICE(NamedText, edition, "wikitext-2", "the one to download, by its millions of words",
                 WORDS("wikitext-2", "wikitext-103")),
    NAMED_FIELDS(document_fields),
    FIELD_BOOL(NamedText, text.layout.join_rows, true,
               "a file's records are the lines of one document", .name = "join_rows"),
    {0},
};

const DatasetType wikitext_dataset = {
    COMPONENT("wikitext", NamedText, wikitext_fields, "good articles from Wikipedia, as raw text"),
    .find_text = find_wikitext,
    .open = text_open,
};

static bool find_fineweb(Arena *arena, const Instance *instance, TextFileList *files,
                         Error *error) {
    const NamedText *self = instance->self;
    HubSet set = {"karpathy/fineweb-edu-100b-shuffle", .shards = self->edition};
    for (int i = 0; i < self->edition; i++)
        PUSH(arena, &set.files, str_format(arena, "shard_%05d.parquet", i));
    return find_set(arena, instance, set, files, error);
}

static const Field fineweb_fields[] = {
    FIELD_INT(NamedText, edition, 8, "files to download, of about 250 MB of text each", .min = 1,
              .max = 1823, .name = "shards"),
    NAMED_FIELDS(document_fields),
    {0},
};

const DatasetType fineweb_edu_dataset = {
    COMPONENT("fineweb_edu", NamedText, fineweb_fields,
              "educational web pages, from nanochat's shuffled sample of 100 billion tokens"),
    .find_text = find_fineweb,
    .open = text_open,
};

static bool find_smoltalk(Arena *arena, const Instance *instance, TextFileList *files,
                          Error *error) {
    HubSet set = {"HuggingFaceTB/smol-smoltalk"};
    add_parts(arena, &set, "data/train", 4);
    add_parts(arena, &set, "data/test", 1);
    return find_set(arena, instance, set, files, error);
}

static const Field talk_fields[] = {NAMED_FIELDS(conversation_fields), {0}};

const DatasetType smoltalk_dataset = {
    COMPONENT("smoltalk", NamedText, talk_fields,
              "460,000 conversations: the edition of SmolTalk for small models"),
    .find_text = find_smoltalk,
    .open = text_open,
};

static bool find_gsm8k(Arena *arena, const Instance *instance, TextFileList *files, Error *error) {
    HubSet set = {"openai/gsm8k"};
    add_parts(arena, &set, "main/train", 1);
    add_parts(arena, &set, "main/test", 1);
    return find_set(arena, instance, set, files, error);
}

const DatasetType gsm8k_dataset = {
    COMPONENT("gsm8k", NamedText, talk_fields, "8,800 word problems of arithmetic, with solutions"),
    .find_text = find_gsm8k,
    .open = text_open,
};
