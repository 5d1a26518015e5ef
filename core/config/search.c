// Finds, lists and reads config files, on disk and compiled in.
#include "core/config/search.h"

#include "core/base/file.h"
#include "core/config/expression.h"
#include "core/config/yaml.h"

enum { DEEPEST_FOLDER = 4 };

static const char *const extensions[] = {".yaml", ".yml"};

const char *config_stem(Arena *arena, const char *name) {
    for (int i = 0; i < COUNT_OF(extensions); i++)
        if (str_ends_with(name, extensions[i]))
            return str_copy_n(arena, name, strlen(name) - strlen(extensions[i]));
    return name;
}

void search_add_usual_roots(SearchPath *search) {
    for (int built_in = 0; built_in <= (search->builtins != NULL); built_in++) {
        PUSH(search->arena, &search->roots, (SearchRoot){"configs", built_in, false});
        PUSH(search->arena, &search->roots, (SearchRoot){"experiments", built_in, true});
    }
}

static const char *builtin_text(const SearchPath *search, const char *path) {
    for (const BuiltinFile *file = search->builtins; file && file->path; file++)
        if (str_equal(file->path, path)) return file->text;
    return NULL;
}

const SearchRoot *search_locate(const SearchPath *search, const char *name, const char **path) {
    Arena *arena = search->arena;
    name += strspn(name, "/");
    if (!search->plain || str_ends_with(name, extensions[0])) name = config_stem(arena, name);
    for (int i = 0; i < search->roots.count; i++) {
        const SearchRoot *root = &search->roots.items[i];
        for (int e = 0; e < (search->plain ? 1 : COUNT_OF(extensions)); e++) {
            *path = path_join(arena, root->folder, str_format(arena, "%s%s", name, extensions[e]));
            if (root->built_in ? builtin_text(search, *path) != NULL : path_is_file(*path))
                return root;
        }
    }
    return NULL;
}

// Header lines, such as `# @package a.b`, come before anything else but blank lines.
static bool read_header(const SearchPath *search, const Source *source, ConfigFile *file,
                        Error *error) {
    Origin origin = {source, 1, 1};
    for (const char *text = source->text; *text; text += *text == '\n', origin.line++) {
        text += strspn(text, " \t\r");
        if (*text == '\n') continue;
        if (*text != '#') break;
        text += 1 + strspn(text + 1, " \t");
        if (*text != '@') break;
        const char *word = text + strcspn(text, " \r\n");
        word += strspn(word, " \t");
        size_t length = strcspn(word, " \t\r\n");
        if (str_starts_with(text, "@package "))
            file->package = str_copy_n(search->arena, word, length);
        text = word + strcspn(word, "\n");
        if (search->plain && (!length || word + length + strspn(word + length, " \t\r") != text)) {
            fail_at(error, origin, "a comment that starts with @ is a header, of two words");
            return error_hint(error, "write it like `# @package NAME`, with nothing after that");
        }
    }
    return true;
}

// To OmegaConf, a file of one word has that word as a key.
static Value *plain_body(Arena *arena, Value *body, Error *error) {
    if (body->type == VALUE_STRING) {
        Value *map = value_new(arena, VALUE_MAP, body->origin);
        value_set(arena, map, body->text, value_new(arena, VALUE_NULL, body->origin));
        return map;
    }
    if (value_is_container(body))
        return expression_check_tree(arena, body, "", error) ? body : NULL;
    fail_at(error, body->origin, "a config is a mapping of keys to values, but this is %s",
            value_describe(body).text);
    return NULL;
}

const ConfigFile *search_read(SearchPath *search, SearchRoot root, const char *path, Error *error) {
    Arena *arena = search->arena;
    const char *shown = root.built_in ? str_format(arena, "<built-in>/%s", path) : path;
    for (int i = 0; i < search->read.count; i++)
        if (str_equal(search->read.items[i]->path, shown)) return search->read.items[i];
    Value *body = root.built_in ? yaml_parse(arena, shown, builtin_text(search, path), error)
                                : yaml_read(arena, path, error);
    if (!body) return NULL;
    if (body->type == VALUE_NULL) body = value_new(arena, VALUE_MAP, body->origin);
    if (search->plain && !(body = plain_body(arena, body, error))) return NULL;
    ConfigFile *file = NEW(arena, ConfigFile);
    *file = (ConfigFile){
        .path = shown,
        .built_in = root.built_in,
        .is_experiment = root.holds_experiments,
        .body = body,
        .count = value_count(body),
    };
    if (!read_header(search, body->origin.source, file, error)) return NULL;
    if (body->type == VALUE_MAP) file->defaults = value_remove(body, "defaults");
    PUSH(arena, &search->read, file);
    return file;
}

// Adds the configs in a folder of a root, and those up to `depth` folders below it, as PREFIX/NAME.
static void collect(const SearchPath *search, SearchRoot root, const char *folder,
                    const char *prefix, int depth, StringList *names) {
    Arena *arena = search->arena;
    if (root.built_in) {
        const char *start = str_ends_with(folder, "/") ? folder : str_format(arena, "%s/", folder);
        for (const BuiltinFile *file = search->builtins; file->path; file++) {
            if (!str_starts_with(file->path, start)) continue;
            const char *name = file->path + strlen(start);
            if (depth || !strchr(name, '/'))
                PUSH(arena, names, path_join(arena, prefix, config_stem(arena, name)));
        }
        return;
    }
    StringList entries = folder_list(arena, *folder ? folder : ".");
    for (int i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i], *stem = config_stem(arena, entry);
        if (*entry == '.' || (search->plain && str_ends_with(entry, extensions[1]))) continue;
        if (stem != entry) PUSH(arena, names, path_join(arena, prefix, stem));
        if (stem == entry && depth)
            collect(search, root, path_join(arena, folder, entry), path_join(arena, prefix, entry),
                    depth - 1, names);
    }
}

static StringList sorted_set(StringList names) {
    if (!names.count) return names;
    strings_sort(names);
    int kept = 1;
    for (int i = 1; i < names.count; i++)
        if (!str_equal(names.items[i], names.items[kept - 1])) names.items[kept++] = names.items[i];
    names.count = kept;
    return names;
}

bool search_has_group(const SearchPath *search, const char *group) {
    for (int i = 0; i < search->roots.count; i++) {
        SearchRoot root = search->roots.items[i];
        const char *folder = path_join(search->arena, root.folder, group);
        StringList names = {0};
        if (root.built_in) collect(search, root, folder, "", 1, &names);
        if (root.built_in ? names.count > 0 : path_is_folder(folder)) return true;
    }
    return false;
}

StringList search_options(const SearchPath *search, const char *group) {
    StringList names = {0};
    for (int i = 0; i < search->roots.count; i++) {
        SearchRoot root = search->roots.items[i];
        collect(search, root, path_join(search->arena, root.folder, group), "", 0, &names);
    }
    return sorted_set(names);
}

StringList search_groups(const SearchPath *search, const char *parent) {
    StringList groups = {0};
    for (int i = 0; i < search->roots.count; i++) {
        SearchRoot root = search->roots.items[i];
        if (root.holds_experiments) continue;
        StringList names = {0};
        collect(search, root, path_join(search->arena, root.folder, parent), "", 1, &names);
        for (int n = 0; n < names.count; n++) {
            const char *slash = strchr(names.items[n], '/');
            if (!slash) continue;
            const char *name =
                str_copy_n(search->arena, names.items[n], (size_t)(slash - names.items[n]));
            PUSH(search->arena, &groups, path_join(search->arena, parent, name));
        }
    }
    return sorted_set(groups);
}

StringList search_experiments(const SearchPath *search) {
    StringList names = {0};
    for (int i = 0; i < search->roots.count; i++) {
        SearchRoot root = search->roots.items[i];
        const char *group = root.holds_experiments ? "" : "experiment";
        collect(search, root, path_join(search->arena, root.folder, group), "", DEEPEST_FOLDER,
                &names);
    }
    return sorted_set(names);
}

// The first comment that is not a header line.
static const char *opening_comment(Arena *arena, const char *text) {
    while (*(text += strspn(text, " \t\r\n")) == '#') {
        text += strspn(text, "# \t");
        size_t length = strcspn(text, "\r\n");
        if (length && *text != '@') return str_copy_n(arena, text, length);
        text += length;
    }
    return "";
}

// `names` are configs in `group`, or with `top`, first of all at the top of the search path.
static ExperimentList summarize(SearchPath search, StringList names, const char *group, bool top) {
    Arena *arena = search.arena;
    ExperimentList experiments = {0};
    for (int i = 0; i < names.count; i++) {
        const char *name = names.items[i], *path;
        const SearchRoot *root = top ? search_locate(&search, name, &path) : NULL;
        if (!root) root = search_locate(&search, path_join(arena, group, name), &path);
        if (!root) continue;
        Error problem = {0};
        const ConfigFile *file = search_read(&search, *root, path, &problem);
        const char *summary = file ? opening_comment(arena, file->body->origin.source->text)
                                   : str_copy(arena, problem.message);
        PUSH(arena, &experiments, (ExperimentEntry){name, summary, root->built_in ? NULL : path});
    }
    return experiments;
}

ExperimentList experiments_list(Arena *arena, const BuiltinFile *builtins) {
    SearchPath search = {.arena = arena, .builtins = builtins};
    search_add_usual_roots(&search);
    return summarize(search, search_experiments(&search), "experiment", true);
}

ExperimentList options_list(Arena *arena, const BuiltinFile *builtins, const char *group) {
    SearchPath search = {.arena = arena, .builtins = builtins};
    search_add_usual_roots(&search);
    return summarize(search, search_options(&search, group), group, false);
}
