// Evaluates interpolations on demand, each once.
#include "core/config/python.h"
#include "core/config/resolver.h"

enum { LONGEST_CHAIN = 256, MOST_TEXT = 16 << 20 };

void *resolver_refuse(Resolver *resolver, const Cell *holder, const char *format, ...) {
    if (failed(resolver->error)) return NULL;
    va_list arguments;
    va_start(arguments, format);
    fail_va(resolver->error, ERROR_CONFIG, holder->value->origin, format, arguments);
    va_end(arguments);
    if (holder->path && *holder->path) error_context(resolver->error, "%s", holder->path);
    return NULL;
}

static Cell *meaning_of(Resolver *resolver, Cell *cell) {
    const Value *value = cell->value;
    if (!cell->path || !value_is_interpolated(value)) return cell;
    if (cell->meaning) return cell->meaning;
    if (cell->evaluating)
        return resolver_refuse(resolver, cell, "%s leads back here: a cycle", value->text);
    Expression *expression =
        parse_interpolated(resolver->arena, value, cell->path, resolver->error);
    if (!expression) return NULL;
    cell->evaluating = true;
    cell->meaning = resolver_evaluate(resolver, cell, expression);
    cell->evaluating = false;
    return cell->meaning;
}

// Hydra's types make text of some settings, even if a number or bool is written.
Cell *resolver_follow(Resolver *resolver, Cell *cell) {
    static const char *texts[] = {"hydra.job.name", "hydra.run.dir", "hydra.sweep.dir",
                                  "hydra.sweep.subdir", "hydra.output_subdir"};
    Cell *meaning = meaning_of(resolver, cell);
    if (!meaning || !cell->path ||
        !strings_contain((StringList){texts, COUNT_OF(texts)}, cell->path))
        return meaning;
    if (value_is_container(meaning->value) && resolver->plain)
        return resolver_refuse(resolver, cell, "expected text, but got %s",
                               value_describe(meaning->value).text);
    if (!value_is_number(python_number(resolver->arena, meaning->value))) return meaning;
    Text text = {.arena = resolver->arena};
    python_write(&text, meaning->value);
    return cell_computed(resolver, value_string(resolver->arena, text.data, cell->value->origin));
}

bool resolver_spend(Resolver *resolver, const Cell *holder, int64_t count) {
    resolver->copied = (int)min_i64(resolver->copied + count, VALUE_MAX_COUNT + 1);
    return resolver->copied <= VALUE_MAX_COUNT ||
           resolver_refuse(resolver, holder, "the config expands past the limit of %d values",
                           VALUE_MAX_COUNT);
}

static void *fail_holds(Resolver *resolver, const Cell *holder, const Cell *above) {
    return resolver_refuse(resolver, holder, "refers to %s, which holds it: a cycle",
                           above->path && *above->path ? above->path : "the whole");
}

// A resolved copy of the cell's value.
static Value *copy_out(Resolver *resolver, Cell *place, int depth) {
    Cell *cell = resolver_follow(resolver, place);
    if (!cell) return NULL;
    if (cell->copying) return fail_holds(resolver, place, cell);
    if (depth > VALUE_MAX_DEPTH)
        return resolver_refuse(resolver, place, "nested deeper than the limit of %d levels",
                               VALUE_MAX_DEPTH);
    if (!resolver_spend(resolver, place, value_weight(cell->value))) return NULL;
    Value *copy = value_copy_bare(resolver->arena, place->value);
    value_assign(copy, value_copy_bare(resolver->arena, cell->value));
    copy->aliased = place->value->aliased;
    cell->copying = true;
    for (int i = 0; i < cell->value->children.count; i++) {
        Value *child = copy_out(resolver, resolver_child(resolver, cell, i), depth + 1);
        if (!child) return NULL;
        // In a computed container, the cell may be one from elsewhere, with another key.
        Value *entry = arena_copy(resolver->arena, cell->value->children.items[i], sizeof *entry);
        value_assign(entry, child);
        value_append(resolver->arena, copy, entry);
    }
    cell->copying = false;
    return copy;
}

bool resolver_append(Resolver *resolver, const Cell *holder, Text *out, const Value *value) {
    size_t before = out->length;
    python_write(out, value);
    resolver->text_size += out->length - before;
    return resolver->text_size <= MOST_TEXT ||
           resolver_refuse(resolver, holder, "interpolated text grows past the limit of %s",
                           bytes_text(MOST_TEXT).text);
}

static Cell *evaluate_text(Resolver *resolver, Cell *holder, const Expression *expression) {
    Text out = {.arena = resolver->arena};
    for (int i = 0; i < expression->parts.count; i++) {
        Cell *part = resolver_evaluate(resolver, holder, expression->parts.items[i]);
        if (!part || cell_is_unknown(part)) return part;
        if (!resolver_append(resolver, holder, &out, part->value)) return NULL;
    }
    return cell_computed(resolver,
                         value_string(resolver->arena, text_string(&out), holder->value->origin));
}

// A container literal, or the arguments of a call as a list. Its cells are those of its parts, so
// that what is inside them is resolved where it was written.
static Cell *evaluate_parts(Resolver *resolver, Cell *holder, const Expression *expression) {
    ValueType type = expression->type == EXPRESSION_MAP ? VALUE_MAP : VALUE_LIST;
    Value *container = value_new(resolver->arena, type, holder->value->origin);
    Cell *whole = cell_computed(resolver, container);
    whole->children = NEW_ARRAY(resolver->arena, Cell *, expression->parts.count);
    for (int i = 0; i < expression->parts.count; i++) {
        Cell *part = resolver_evaluate(resolver, holder, expression->parts.items[i]);
        if (!part || cell_is_unknown(part)) return part;
        if (!resolver_spend(resolver, holder, value_count(part->value))) return NULL;
        Value *child = value_copy(resolver->arena, part->value);
        expression_place(resolver->arena, container, expression->parts.items[i], child);
        int index = container->children.count - 1;
        while (container->children.items[index] != child) // a key that came again
            index--;
        whole->children[index] = part;
    }
    return whole;
}

// A computed key may be a dotted path, unless it is in brackets.
static Cell *evaluate_reference(Resolver *resolver, Cell *holder, const Expression *reference) {
    Text key = {.arena = resolver->arena};
    for (int i = 0; i < reference->dots; i++)
        text_append(&key, ".");
    for (int i = 0; i < reference->parts.count; i++) {
        bool bracketed = reference->parts.items[i]->bracketed;
        Cell *part = resolver_evaluate(resolver, holder, reference->parts.items[i]);
        if (!part || cell_is_unknown(part)) return part;
        if (resolver->plain && part->value->type != VALUE_STRING)
            return resolver_refuse(resolver, holder, "a key in %s is %s, and Hydra takes only text",
                                   holder->value->text, value_describe(part->value).text);
        text_append(&key, bracketed ? "[" : i ? "." : "");
        if (!resolver_append(resolver, holder, &key, part->value)) return NULL;
        text_append(&key, bracketed ? "]" : "");
    }
    Cell *cell = resolver_select(resolver, holder, text_string(&key), true);
    if (cell) cell = resolver_follow(resolver, cell);
    for (const Cell *above = holder->parent; above; above = above->parent)
        if (above == cell) return fail_holds(resolver, holder, cell);
    return cell;
}

static Cell *evaluate_call(Resolver *resolver, Cell *holder, const Expression *call) {
    Cell *name = resolver_evaluate(resolver, holder, call->name);
    if (!name || cell_is_unknown(name)) return name;
    Cell *arguments = evaluate_parts(resolver, holder, call);
    if (!arguments || cell_is_unknown(arguments)) return arguments;
    return resolver_call(resolver, holder, name->value->text, arguments);
}

Cell *resolver_evaluate(Resolver *resolver, Cell *holder, const Expression *expression) {
    if (resolver->chain == LONGEST_CHAIN)
        return resolver_refuse(resolver, holder, "interpolations chain past the limit of %d",
                               LONGEST_CHAIN);
    resolver->chain++;
    resolver->steps++;
    Cell *result;
    switch (expression->type) {
    case EXPRESSION_SCALAR: result = cell_computed(resolver, expression->scalar); break;
    case EXPRESSION_TEXT: result = evaluate_text(resolver, holder, expression); break;
    case EXPRESSION_REFERENCE: result = evaluate_reference(resolver, holder, expression); break;
    case EXPRESSION_CALL: result = evaluate_call(resolver, holder, expression); break;
    default: result = evaluate_parts(resolver, holder, expression);
    }
    resolver->chain--;
    return result;
}

static Resolver new_resolver(Arena *arena, ResolveContext context, StringList *targets,
                             Error *error) {
    Resolver resolver = {arena, .now = context.now, .plain = context.plain, .targets = targets,
                         .error = error};
    resolver.root = cell_new(&resolver, context.root, NULL, "");
    if (context.hydra) resolver.hydra = cell_new(&resolver, context.hydra, resolver.root, "hydra");
    return resolver;
}

// What the value at a dotted path stands for; NULL if there is none.
static Cell *follow_path(Resolver *resolver, const char *path) {
    StringList keys = key_split(resolver->arena, path);
    bool in_hydra = resolver->hydra && key_is_within(path, "hydra");
    Cell *cell = in_hydra ? resolver->hydra : resolver->root;
    for (int i = in_hydra; cell && i < keys.count; i++) {
        cell = resolver_named_child(resolver, cell, keys.items[i]);
        if (cell) cell = resolver_follow(resolver, cell);
    }
    return cell;
}

Value *resolve(Arena *arena, ResolveContext context, StringList *targets, Error *error) {
    return resolve_at(arena, context, "", targets, error);
}

Value *resolve_at(Arena *arena, ResolveContext context, const char *path, StringList *targets,
                  Error *error) {
    Resolver resolver = new_resolver(arena, context, targets, error);
    Cell *cell = follow_path(&resolver, path);
    return cell ? copy_out(&resolver, cell, 0) : NULL;
}

Value *resolve_within(Arena *arena, const Value *root, const Value *value, Error *error) {
    Resolver resolver = new_resolver(arena, (ResolveContext){root}, NULL, error);
    return copy_out(&resolver, cell_new(&resolver, value, resolver.root, ""), 0);
}

const Value *resolve_reference(Arena *arena, ResolveContext context, const char *path,
                               Error *error) {
    Resolver resolver = new_resolver(arena, context, NULL, error);
    Cell *holder = cell_new(&resolver, value_string(arena, path, (Origin){0}), resolver.root, path);
    Cell *place = resolver_select(&resolver, holder, path, false);
    Cell *cell = place ? resolver_follow(&resolver, place) : NULL;
    if (cell && cell != place && cell_is_unknown(cell))
        return resolver_refuse(&resolver, place, "refers to %s, which is not given yet",
                               cell->path);
    return cell ? cell->value : NULL;
}

const Value *resolve_container(Arena *arena, const Value *root, StringList keys, int64_t *effort) {
    Error ignored = {0};
    Resolver resolver = new_resolver(arena, (ResolveContext){root}, NULL, &ignored);
    Cell *cell = resolver.root;
    for (int i = 0; cell && i < keys.count; i++)
        cell = resolver_named_child(&resolver, cell, keys.items[i]);
    if (cell) cell = resolver_follow(&resolver, cell);
    *effort += resolver.copied + resolver.steps + (int64_t)resolver.text_size / 128;
    return cell && cell->path && value_is_container(cell->value) ? cell->value : NULL;
}

const char *resolve_escape_text(Arena *arena, const char *text) {
    Text out = {.arena = arena};
    for (const char *at = text; *at;) {
        size_t slashes = strspn(at, "\\");
        if (str_starts_with(at + slashes, "${")) {
            text_append_n(&out, at, slashes);
            text_append(&out, "\\");
        }
        size_t length = slashes + (at[slashes] != '\0');
        text_append_n(&out, at, length);
        at += length;
    }
    return text_string(&out);
}

static void escape(Arena *arena, Value *value) {
    for (int i = 0; i < value->children.count; i++)
        escape(arena, value->children.items[i]);
    if (value_is_interpolated(value)) value->text = resolve_escape_text(arena, value->text);
}

Value *resolve_escape(Arena *arena, const Value *tree) {
    Value *copy = value_copy(arena, tree);
    escape(arena, copy);
    return copy;
}
