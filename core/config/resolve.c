// Evaluates interpolations on demand, each once.
#include "core/config/resolve.h"

#include "core/config/expression.h"
#include "core/config/scalar.h"
#include "core/config/yaml.h"

#include <stdlib.h>

enum { LONGEST_CHAIN = 256, MOST_TEXT = 16 << 20 };

// A value at its place in the tree.
typedef struct Cell Cell;

struct Cell {
    const Value *value;
    Cell *parent;
    const char *path; // NULL for a computed value, whose text is final
    Cell **children;  // made on demand
    Cell *meaning;    // of an interpolation, once known
    bool evaluating, copying;
};

typedef struct {
    Arena *arena;
    Cell *root;
    StringList *targets;
    Error *error;
    int chain, copied;
    size_t text_size;
} Resolver;

static Cell *evaluate(Resolver *resolver, Cell *holder, const Expression *expression);

static Cell *new_cell(Resolver *resolver, const Value *value, Cell *parent, const char *path) {
    Cell *cell = NEW(resolver->arena, Cell);
    *cell = (Cell){.value = value, .parent = parent, .path = path};
    return cell;
}

static Cell *computed(Resolver *resolver, const Value *value) {
    return new_cell(resolver, value, NULL, NULL);
}

// A `???` of the config's, as opposed to those characters inside an interpolation.
static bool is_unknown(const Cell *cell) {
    return cell->path && value_is_missing(cell->value);
}

static Cell *child_at(Resolver *resolver, Cell *cell, int index) {
    Arena *arena = resolver->arena;
    const Value *value = cell->value;
    if (!cell->children) cell->children = NEW_ARRAY(arena, Cell *, value->children.count);
    if (!cell->children[index]) {
        const char *name = value_child_name(arena, value, index);
        cell->children[index] = new_cell(resolver, value->children.items[index], cell,
                                         cell->path ? key_join(arena, cell->path, name) : NULL);
    }
    return cell->children[index];
}

static Cell *child_named(Resolver *resolver, Cell *cell, const char *key) {
    const Value *child = value_get(cell->value, key);
    for (int i = 0; child && i < cell->value->children.count; i++)
        if (cell->value->children.items[i] == child) return child_at(resolver, cell, i);
    return NULL;
}

PRINTF_LIKE(3)
static void *refuse(Resolver *resolver, const Cell *holder, const char *format, ...) {
    if (failed(resolver->error)) return NULL;
    va_list arguments;
    va_start(arguments, format);
    fail_va(resolver->error, ERROR_CONFIG, holder->value->origin, format, arguments);
    va_end(arguments);
    if (holder->path && *holder->path) error_context(resolver->error, "%s", holder->path);
    return NULL;
}

// The cell itself, or what its interpolation stands for.
static Cell *follow(Resolver *resolver, Cell *cell) {
    const Value *value = cell->value;
    if (!cell->path || !value_is_interpolated(value)) return cell;
    if (cell->meaning) return cell->meaning;
    if (cell->evaluating) return refuse(resolver, cell, "%s leads back here: a cycle", value->text);
    Expression *expression =
        parse_interpolated(resolver->arena, value->text, value->origin, resolver->error);
    if (!expression) {
        error_context(resolver->error, "%s: invalid interpolation", cell->path);
        error_hint(resolver->error, "write ${key}, or \\${ for the characters themselves");
        return NULL;
    }
    cell->evaluating = true;
    cell->meaning = evaluate(resolver, cell, expression);
    cell->evaluating = false;
    return cell->meaning;
}

// A resolved copy of the cell's value.
static Value *copy_out(Resolver *resolver, Cell *place, int depth) {
    Cell *cell = follow(resolver, place);
    if (!cell) return NULL;
    if (cell->copying)
        return refuse(resolver, place, "refers to %s, which holds it: a cycle", cell->path);
    if (depth > VALUE_MAX_DEPTH)
        return refuse(resolver, place, "nested deeper than the limit of %d levels",
                      VALUE_MAX_DEPTH);
    if ((resolver->copied += value_weight(cell->value)) > VALUE_MAX_COUNT)
        return refuse(resolver, place, "the config expands past the limit of %d values",
                      VALUE_MAX_COUNT);
    Value *copy = arena_copy(resolver->arena, place->value, sizeof *copy);
    value_assign(copy, cell->value);
    copy->aliased = place->value->aliased;
    copy->children = (ValueList){0};
    cell->copying = true;
    for (int i = 0; i < cell->value->children.count; i++) {
        Value *child = copy_out(resolver, child_at(resolver, cell, i), depth + 1);
        if (!child) return NULL;
        value_append(resolver->arena, copy, child);
    }
    cell->copying = false;
    return copy;
}

// As Python's str, or with `quoted` its repr.
static void write_python(Text *out, const Value *value, bool quoted) {
    if (value_is_container(value)) {
        bool map = value->type == VALUE_MAP;
        text_append(out, map ? "{" : "[");
        for (int i = 0; i < value->children.count; i++) {
            const Value *child = value->children.items[i];
            if (i) text_append(out, ", ");
            if (map)
                text_printf(out, child->key_type == VALUE_STRING ? "'%s': " : "%s: ", child->key);
            write_python(out, child, true);
        }
        text_append(out, map ? "}" : "]");
    } else if (value->type == VALUE_STRING) {
        const char *quote = !quoted ? "" : strchr(value->text, '\'') ? "\"" : "'";
        text_printf(out, "%s%s%s", quote, value->text, quote);
    } else if (value->type == VALUE_INT) {
        text_append(out, yaml_format_inline(out->arena, value));
    } else if (value->type == VALUE_FLOAT) {
        text_append(out, float_text(value->number).text);
    } else {
        text_append(out, value->type == VALUE_NULL ? "None" : value->boolean ? "True" : "False");
    }
}

static bool append_text(Resolver *resolver, const Cell *holder, Text *out, const Value *value) {
    size_t before = out->length;
    write_python(out, value, false);
    resolver->text_size += out->length - before;
    return resolver->text_size <= MOST_TEXT ||
           refuse(resolver, holder, "interpolated text grows past the limit of %s",
                  bytes_text(MOST_TEXT).text);
}

static Cell *evaluate_text(Resolver *resolver, Cell *holder, const Expression *expression) {
    Text out = {.arena = resolver->arena};
    for (int i = 0; i < expression->parts.count; i++) {
        Cell *part = evaluate(resolver, holder, expression->parts.items[i]);
        if (!part || is_unknown(part)) return part;
        if (!append_text(resolver, holder, &out, part->value)) return NULL;
    }
    return computed(resolver,
                    value_string(resolver->arena, text_string(&out), holder->value->origin));
}

// A container literal, or the arguments of a call as a list.
static Cell *evaluate_parts(Resolver *resolver, Cell *holder, const Expression *expression) {
    ValueType type = expression->type == EXPRESSION_MAP ? VALUE_MAP : VALUE_LIST;
    Value *container = value_new(resolver->arena, type, holder->value->origin);
    for (int i = 0; i < expression->parts.count; i++) {
        Cell *part = evaluate(resolver, holder, expression->parts.items[i]);
        if (!part || is_unknown(part)) return part;
        Value *child = copy_out(resolver, part, 1);
        if (!child) return NULL;
        expression_place(resolver->arena, container, expression->parts.items[i], child);
    }
    return computed(resolver, container);
}

static Cell *evaluate_reference(Resolver *resolver, Cell *holder, const Expression *reference) {
    Cell *cell = reference->dots ? holder : resolver->root;
    for (int i = 0; cell && i < reference->dots; i++)
        cell = cell->parent;
    if (!cell) return refuse(resolver, holder, "%s reaches above the top", holder->value->text);
    for (int i = 0; cell && !value_is_missing(cell->value) && i < reference->parts.count; i++) {
        Cell *part = evaluate(resolver, holder, reference->parts.items[i]);
        if (!part || is_unknown(part)) return part;
        Text key = {.arena = resolver->arena};
        if (!append_text(resolver, holder, &key, part->value)) return NULL;
        // A computed key may be a dotted path.
        StringList keys = key_split(resolver->arena, text_string(&key));
        if (!keys.count)
            return refuse(resolver, holder, "a key in %s is empty", holder->value->text);
        for (int k = 0; cell && k < keys.count; k++) {
            Cell *child = child_named(resolver, cell, keys.items[k]);
            if (!child) {
                refuse(resolver, holder, "cannot resolve %s: there is no key %s",
                       holder->value->text,
                       key_join(resolver->arena, cell->path ? cell->path : "", keys.items[k]));
                hint_nearest(resolver->error, keys.items[k],
                             value_keys(resolver->arena, cell->value));
                return NULL;
            }
            if (resolver->targets && child->path)
                PUSH(resolver->arena, resolver->targets, child->path);
            cell = follow(resolver, child);
        }
    }
    for (const Cell *above = holder->parent; above; above = above->parent)
        if (above == cell)
            return refuse(resolver, holder, "refers to %s, which holds it: a cycle", cell->path);
    return cell;
}

// ${oc.env:NAME} and ${oc.env:NAME,DEFAULT}
static Cell *call_env(Resolver *resolver, Cell *holder, ValueList arguments) {
    if (arguments.count < 1 || arguments.count > 2 || arguments.items[0]->type != VALUE_STRING)
        return refuse(resolver, holder,
                      "oc.env takes a variable's name and, optionally, a default");
    const char *name = arguments.items[0]->text, *text = getenv(name);
    if (text && !text_is_utf8(text))
        return refuse(resolver, holder, "the environment variable %s is not UTF-8", name);
    if (!text && arguments.count == 1) {
        refuse(resolver, holder, "the environment variable %s is not set", name);
        error_hint(resolver->error, "set it, or give a default: ${oc.env:%s,DEFAULT}", name);
        return NULL;
    }
    if (!text && value_is_null(arguments.items[1])) return computed(resolver, arguments.items[1]);
    Text fallback = {.arena = resolver->arena};
    if (!text && !append_text(resolver, holder, &fallback, arguments.items[1])) return NULL;
    if (!text) text = text_string(&fallback);
    return computed(resolver, value_string(resolver->arena, text, holder->value->origin));
}

static const struct {
    const char *name;
    Cell *(*call)(Resolver *resolver, Cell *holder, ValueList arguments);
} functions[] = {{"oc.env", call_env}};

static Cell *evaluate_call(Resolver *resolver, Cell *holder, const Expression *call) {
    Cell *name = evaluate(resolver, holder, call->name);
    if (!name) return NULL;
    StringList known = {0};
    for (int i = 0; i < COUNT_OF(functions); i++) {
        PUSH(resolver->arena, &known, functions[i].name);
        if (!value_is_text(name->value, functions[i].name)) continue;
        Cell *arguments = evaluate_parts(resolver, holder, call);
        if (!arguments || is_unknown(arguments)) return arguments;
        return functions[i].call(resolver, holder, arguments->value->children);
    }
    refuse(resolver, holder, "the resolver %s is not supported", name->value->text);
    hint_nearest(resolver->error, name->value->text, known);
    return NULL;
}

static Cell *evaluate(Resolver *resolver, Cell *holder, const Expression *expression) {
    if (resolver->chain == LONGEST_CHAIN)
        return refuse(resolver, holder, "interpolations chain past the limit of %d", LONGEST_CHAIN);
    resolver->chain++;
    Cell *result;
    switch (expression->type) {
    case EXPRESSION_SCALAR: result = computed(resolver, expression->scalar); break;
    case EXPRESSION_TEXT: result = evaluate_text(resolver, holder, expression); break;
    case EXPRESSION_REFERENCE: result = evaluate_reference(resolver, holder, expression); break;
    case EXPRESSION_CALL: result = evaluate_call(resolver, holder, expression); break;
    default: result = evaluate_parts(resolver, holder, expression);
    }
    resolver->chain--;
    return result;
}

static Resolver new_resolver(Arena *arena, const Value *root, StringList *targets, Error *error) {
    Resolver resolver = {.arena = arena, .targets = targets, .error = error};
    resolver.root = new_cell(&resolver, root, NULL, "");
    return resolver;
}

Value *resolve(Arena *arena, const Value *root, StringList *targets, Error *error) {
    Resolver resolver = new_resolver(arena, root, targets, error);
    return copy_out(&resolver, resolver.root, 0);
}

Value *resolve_within(Arena *arena, const Value *root, const Value *value, Error *error) {
    Resolver resolver = new_resolver(arena, root, NULL, error);
    return copy_out(&resolver, new_cell(&resolver, value, resolver.root, ""), 0);
}

const Value *resolve_reference(Arena *arena, const Value *root, const char *path) {
    Error ignored = {0};
    Resolver resolver = new_resolver(arena, root, NULL, &ignored);
    StringList keys = key_split(arena, path);
    Cell *cell = resolver.root;
    for (int i = 0; cell && i < keys.count; i++) {
        cell = child_named(&resolver, cell, keys.items[i]);
        if (cell) cell = follow(&resolver, cell);
    }
    return cell ? cell->value : NULL;
}

static void escape(Arena *arena, Value *value) {
    for (int i = 0; i < value->children.count; i++)
        escape(arena, value->children.items[i]);
    if (!value_is_interpolated(value)) return;
    Text out = {.arena = arena};
    for (const char *at = value->text; *at;) {
        size_t slashes = strspn(at, "\\");
        if (str_starts_with(at + slashes, "${")) {
            text_append_n(&out, at, slashes);
            text_append(&out, "\\");
        }
        size_t length = slashes + (at[slashes] != '\0');
        text_append_n(&out, at, length);
        at += length;
    }
    value->text = out.data;
}

Value *resolve_escape(Arena *arena, const Value *tree) {
    Value *copy = value_copy(arena, tree);
    escape(arena, copy);
    return copy;
}
