// Builds a config tree from libyaml's events.
#include "core/config/yaml.h"

#include "core/base/encoding.h"
#include "core/config/scalar.h"

#include <sys/stat.h>
#include <yaml.h>

enum { LARGEST_TEXT = 16 << 20, LONGEST_PATH = 1024 };

typedef struct {
    const char *name;
    Value *value; // NULL while it is being read
    int count, height;
} Anchor;

typedef struct {
    Arena *arena;
    Error *error;
    const Source *source;
    yaml_parser_t parser;
    yaml_event_t event; // the current one
    LIST(Anchor) anchors;
    int count;   // of values so far, with aliases expanded
    int deepest; // level reached inside the value being read
} Reader;

static Origin origin_at(const Reader *reader, yaml_mark_t mark) {
    return (Origin){reader->source, (int)mark.line + 1, (int)mark.column + 1};
}

static Origin origin_of_byte(const Source *source, size_t offset) {
    Origin origin = {source, 1, 1};
    for (size_t i = 0; i < offset && source->text[i]; i++) {
        origin.line += source->text[i] == '\n';
        origin.column = source->text[i] == '\n' ? 1 : origin.column + 1;
    }
    return origin;
}

static bool fail_syntax(Reader *reader) {
    const yaml_parser_t *parser = &reader->parser;
    Error *error = reader->error;
    if (parser->error == YAML_READER_ERROR) {
        fail_at(error, origin_of_byte(reader->source, parser->problem_offset), "%s",
                parser->problem);
        return error_hint(error, "save the file as plain text in UTF-8");
    }
    Origin origin = origin_at(reader, parser->problem_mark);
    fail_at(error, origin, "invalid YAML: %s", parser->problem ? parser->problem : "out of memory");
    if (memchr(error->excerpt, '\t', strspn(error->excerpt, " \t-")))
        return error_hint(error, "YAML is indented with spaces: replace the tab");
    if (str_starts_with(error->excerpt, "```"))
        return error_hint(error, "remove this Markdown fence");
    if (strstr(reader->source->text, ":\xc2\xa0"))
        return error_hint(error, "a colon in this file is followed by a no-break space: retype it");
    if (parser->context && strstr(parser->context, "flow") && strstr(error->excerpt, "${"))
        return error_hint(error, "inside [...] or {...}, an interpolation needs quotes: '${key}'");
    if (parser->context)
        error_hint(error, "%s that starts on line %zu", parser->context,
                   parser->context_mark.line + 1);
    return false;
}

static bool advance(Reader *reader) {
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) || fail_syntax(reader);
}

static bool take_room(Reader *reader, int count, int depth, Origin origin) {
    reader->count += count;
    reader->deepest = (int)max_i64(reader->deepest, depth);
    if (depth > VALUE_MAX_DEPTH)
        return fail_at(reader->error, origin, "nested deeper than the limit of %d levels",
                       VALUE_MAX_DEPTH);
    if (reader->count > VALUE_MAX_COUNT)
        return fail_at(reader->error, origin,
                       "more than the limit of %d values, with aliases expanded", VALUE_MAX_COUNT);
    return true;
}

static Value *refuse_tag(Reader *reader, const char *tag, Origin origin) {
    fail_at(reader->error, origin, "the tag %s is not supported here", tag);
    error_hint(reader->error, "use !!str, !!int, !!float, !!bool or !!null on a fitting value");
    return NULL;
}

static Value *read_scalar(Reader *reader, Origin origin) {
    static const char *const tags[] = {
        [VALUE_NULL] = YAML_NULL_TAG, [VALUE_BOOL] = YAML_BOOL_TAG, [VALUE_INT] = YAML_INT_TAG};
    const char *text = (const char *)reader->event.data.scalar.value;
    const char *tag = (const char *)reader->event.data.scalar.tag;
    if (strlen(text) != reader->event.data.scalar.length) {
        fail_at(reader->error, origin, "a string cannot hold the NUL character");
        return NULL;
    }
    ValueType type = scalar_type(text);
    if (!tag || str_equal(tag, "!")) {
        if (!reader->event.data.scalar.plain_implicit) type = VALUE_STRING;
    } else if (str_equal(tag, YAML_STR_TAG)) {
        type = VALUE_STRING;
    } else if (str_equal(tag, YAML_FLOAT_TAG) && (type == VALUE_INT || type == VALUE_FLOAT)) {
        type = VALUE_FLOAT;
    } else if (type > VALUE_INT || !str_equal(tag, tags[type])) {
        return refuse_tag(reader, tag, origin);
    }
    return scalar_read(reader->arena, type, text, origin, reader->error);
}

static Anchor *find_anchor(Reader *reader, const char *name) {
    for (int i = reader->anchors.count - 1; i >= 0; i--)
        if (str_equal(reader->anchors.items[i].name, name)) return &reader->anchors.items[i];
    return NULL;
}

static Value *read_alias(Reader *reader, int depth, Origin origin) {
    const char *name = (const char *)reader->event.data.alias.anchor;
    Anchor *anchor = find_anchor(reader, name);
    if (!anchor) {
        fail_at(reader->error, origin, "the alias *%s has no anchor &%s above it", name, name);
        error_hint(reader->error, "text that starts with * needs quotes");
        return NULL;
    }
    if (!anchor->value) {
        fail_at(reader->error, origin, "the alias *%s lies inside its own anchor: a cycle", name);
        return NULL;
    }
    if (!take_room(reader, anchor->count, depth + anchor->height, origin)) return NULL;
    Value *copy = value_copy(reader->arena, anchor->value);
    copy->aliased = false;
    anchor->value->aliased = true;
    return copy;
}

static Value *read_value(Reader *reader, int depth);

static Value *read_list(Reader *reader, int depth, Origin origin) {
    const char *tag = (const char *)reader->event.data.sequence_start.tag;
    if (tag && !str_equal(tag, YAML_SEQ_TAG)) return refuse_tag(reader, tag, origin);
    Value *list = value_new(reader->arena, VALUE_LIST, origin);
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT) return list;
        Value *item = read_value(reader, depth + 1);
        if (!item) break;
        value_append(reader->arena, list, item);
    }
    return NULL;
}

// `<<: *a` or `<<: [*a, *b]`, where the earlier mapping wins.
static bool inherit(Reader *reader, Value *inherited, Value *source, bool may_be_list) {
    if (source->type == VALUE_LIST && may_be_list) {
        for (int i = source->children.count - 1; i >= 0; i--)
            if (!inherit(reader, inherited, source->children.items[i], false)) return false;
        return true;
    }
    if (source->type != VALUE_MAP)
        return fail_at(reader->error, source->origin, "<< merges mappings, but got %s",
                       value_describe(source).text);
    for (int i = 0; i < source->children.count && inherited->children.count <= VALUE_MAX_KEYS; i++)
        value_put(reader->arena, inherited, value_copy(reader->arena, source->children.items[i]));
    return true;
}

static bool add_entry(Reader *reader, Value *map, const Value *key, Value *entry) {
    if (value_is_null(key) || value_is_container(key))
        return fail_at(reader->error, key->origin, "a key cannot be %s", value_describe(key).text);
    value_name(reader->arena, entry, key);
    const Value *earlier = value_get(map, entry->key);
    // OmegaConf lets a number or bool come again, and keeps the last value.
    if (earlier && (earlier->key_type == VALUE_STRING || key->type == VALUE_STRING)) {
        fail_at(reader->error, key->origin, "duplicate key %s", key->text);
        return error_hint(reader->error, "it is also on line %d; keep one of them",
                          earlier->key_origin.line);
    }
    if (key->type == VALUE_STRING)
        value_append(reader->arena, map, entry);
    else
        value_put(reader->arena, map, entry);
    return true;
}

static Value *read_map(Reader *reader, int depth, Origin origin) {
    const char *tag = (const char *)reader->event.data.mapping_start.tag;
    if (tag && !str_equal(tag, YAML_MAP_TAG)) return refuse_tag(reader, tag, origin);
    Value *own = value_new(reader->arena, VALUE_MAP, origin);
    Value *inherited = value_new(reader->arena, VALUE_MAP, origin);
    while (advance(reader) && reader->event.type != YAML_MAPPING_END_EVENT) {
        bool plain =
            reader->event.type == YAML_SCALAR_EVENT && reader->event.data.scalar.plain_implicit;
        Value *key = read_value(reader, depth + 1);
        Value *entry = key && advance(reader) ? read_value(reader, depth + 1) : NULL;
        if (!entry) return NULL;
        bool merges = plain && value_is_text(key, "<<");
        if (merges ? !inherit(reader, inherited, entry, true) : !add_entry(reader, own, key, entry))
            return NULL;
        if (own->children.count + inherited->children.count > VALUE_MAX_KEYS) {
            fail_at(reader->error, key->origin, "a mapping has more than the limit of %d keys",
                    VALUE_MAX_KEYS);
            return NULL;
        }
    }
    if (failed(reader->error)) return NULL;
    if (!inherited->children.count) return own;
    for (int i = 0; i < own->children.count; i++)
        value_put(reader->arena, inherited, own->children.items[i]);
    return inherited;
}

static const char *anchor_of(const yaml_event_t *event) {
    switch (event->type) {
    case YAML_SCALAR_EVENT: return (const char *)event->data.scalar.anchor;
    case YAML_SEQUENCE_START_EVENT: return (const char *)event->data.sequence_start.anchor;
    default: return (const char *)event->data.mapping_start.anchor;
    }
}

// Reads the value that the current event starts, and stops at its last event.
static Value *read_value(Reader *reader, int depth) {
    Origin origin = origin_at(reader, reader->event.start_mark);
    yaml_event_type_t type = reader->event.type;
    if (type == YAML_ALIAS_EVENT) return read_alias(reader, depth, origin);

    const char *name = anchor_of(&reader->event);
    bool anchored = name != NULL;
    int slot = reader->anchors.count, count = reader->count, deepest = reader->deepest;
    if (name && slot == VALUE_MAX_KEYS) {
        fail_at(reader->error, origin, "more than the limit of %d anchors", VALUE_MAX_KEYS);
        return NULL;
    }
    if (name) PUSH(reader->arena, &reader->anchors, (Anchor){str_copy(reader->arena, name)});
    reader->deepest = depth;
    if (!take_room(reader, 1, depth, origin)) return NULL;
    Value *value = type == YAML_SCALAR_EVENT           ? read_scalar(reader, origin)
                   : type == YAML_SEQUENCE_START_EVENT ? read_list(reader, depth, origin)
                                                       : read_map(reader, depth, origin);
    if (value && !take_room(reader, value_weight(value) - 1, depth, origin)) return NULL;
    if (anchored) {
        Anchor *anchor = &reader->anchors.items[slot];
        *anchor = (Anchor){anchor->name, value, reader->count - count, reader->deepest - depth};
    }
    reader->deepest = (int)max_i64(reader->deepest, deepest);
    return value;
}

// Advances past `count` events.
static bool skip(Reader *reader, int count) {
    while (count-- > 0)
        if (!advance(reader)) return false;
    return true;
}

static Value *read_stream(Reader *reader) {
    if (!skip(reader, 2)) return NULL;
    if (reader->event.type == YAML_STREAM_END_EVENT)
        return value_new(reader->arena, VALUE_NULL, (Origin){reader->source, 1, 1});
    Value *root = advance(reader) ? read_value(reader, 0) : NULL;
    if (!root || !skip(reader, 2)) return NULL;
    if (reader->event.type == YAML_STREAM_END_EVENT) return root;
    fail_at(reader->error, origin_at(reader, reader->event.start_mark),
            "a config is one YAML document, but another starts here");
    return NULL;
}

// Later passes spell out the path of each value.
static bool check_paths(const Value *value, size_t above, Error *error) {
    size_t length = above + (value->key ? strlen(value->key) : 0);
    if (length > LONGEST_PATH)
        return fail_at(error, value->key_origin,
                       "this key and those above it are longer than the limit of %d bytes",
                       LONGEST_PATH);
    for (int i = 0; i < value->children.count; i++)
        if (!check_paths(value->children.items[i], length, error)) return false;
    return true;
}

static bool check_size(const char *name, size_t size, Error *error) {
    return size <= LARGEST_TEXT ||
           fail(error, ERROR_CONFIG, "%s is larger than the limit of %s for a config", name,
                bytes_text(LARGEST_TEXT).text);
}

Value *yaml_parse(Arena *arena, const char *name, const char *text, Error *error) {
    if (!check_size(name, strlen(text), error)) return NULL;
    Source *source = NEW(arena, Source);
    if (str_starts_with(text, "\xef\xbb\xbf")) text += 3;
    *source = (Source){str_copy(arena, name), str_copy(arena, text)};
    Reader reader = {.arena = arena, .error = error, .source = source};
    if (!yaml_parser_initialize(&reader.parser)) {
        fail(error, ERROR_RUN, "out of memory");
        return NULL;
    }
    yaml_parser_set_encoding(&reader.parser, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&reader.parser, (const yaml_char_t *)text, strlen(text));
    Value *root = read_stream(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return root && check_paths(root, 0, error) ? root : NULL;
}

Value *yaml_read(Arena *arena, const char *path, Error *error) {
    struct stat file;
    if (stat(path, &file) == 0 && !check_size(path, (size_t)file.st_size, error)) return NULL;
    Bytes bytes;
    if (!file_read(arena, path, &bytes, error)) {
        error->kind = ERROR_CONFIG;
        return NULL;
    }
    const char *text = encoding_to_utf8(arena, bytes);
    if (text) return yaml_parse(arena, path, text, error);
    fail(error, ERROR_CONFIG, "%s is not a text file", path);
    error_hint(error, "a config is YAML, saved in UTF-8");
    return NULL;
}
