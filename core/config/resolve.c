// Evaluates interpolations on demand, each once.
#include "core/config/python.h"
#include "core/config/resolver.h"

enum { LONGEST_CHAIN = 256, MOST_TEXT = 16 << 20 };

static Cell *child_at(Resolver *resolver, Cell *cell, int index) {
    Arena *arena = resolver->arena;
    const Value *value = cell->value;
    if (!cell->children) cell->children = NEW_ARRAY(arena, Cell *, value->children.count);
    if (!cell->children[index]) {
        const char *name = value_child_name(arena, value, index);
        cell->children[index] = cell_new(resolver, value->children.items[index], cell,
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

void *resolver_refuse(Resolver *resolver, const Cell *holder, const char *format, ...) {
    if (failed(resolver->error)) return NULL;
    va_list arguments;
    va_start(arguments, format);
    fail_va(resolver->error, ERROR_CONFIG, holder->value->origin, format, arguments);
    va_end(arguments);
    if (holder->path && *holder->path) error_context(resolver->error, "%s", holder->path);
    return NULL;
}

Cell *resolver_follow(Resolver *resolver, Cell *cell) {
    const Value *value = cell->value;
    if (!cell->path || !value_is_interpolated(value)) return cell;
    if (cell->meaning) return cell->meaning;
    if (cell->evaluating)
        return resolver_refuse(resolver, cell, "%s leads back here: a cycle", value->text);
    Expression *expression =
        parse_interpolated(resolver->arena, value->text, value->origin, resolver->error);
    if (!expression) {
        error_context(resolver->error, "%s: invalid interpolation", cell->path);
        error_hint(resolver->error, "write ${key}, or \\${ for the characters themselves");
        return NULL;
    }
    cell->evaluating = true;
    cell->meaning = resolver_evaluate(resolver, cell, expression);
    cell->evaluating = false;
    return cell->meaning;
}

// A resolved copy of the cell's value.
static Value *copy_out(Resolver *resolver, Cell *place, int depth) {
    Cell *cell = resolver_follow(resolver, place);
    if (!cell) return NULL;
    if (cell->copying)
        return resolver_refuse(resolver, place, "refers to %s, which holds it: a cycle",
                               cell->path);
    if (depth > VALUE_MAX_DEPTH)
        return resolver_refuse(resolver, place, "nested deeper than the limit of %d levels",
                               VALUE_MAX_DEPTH);
    if ((resolver->copied += value_weight(cell->value)) > VALUE_MAX_COUNT)
        return resolver_refuse(resolver, place, "the config expands past the limit of %d values",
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

// A container literal, or the arguments of a call as a list.
static Cell *evaluate_parts(Resolver *resolver, Cell *holder, const Expression *expression) {
    ValueType type = expression->type == EXPRESSION_MAP ? VALUE_MAP : VALUE_LIST;
    Value *container = value_new(resolver->arena, type, holder->value->origin);
    for (int i = 0; i < expression->parts.count; i++) {
        Cell *part = resolver_evaluate(resolver, holder, expression->parts.items[i]);
        if (!part || cell_is_unknown(part)) return part;
        Value *child = copy_out(resolver, part, 1);
        if (!child) return NULL;
        expression_place(resolver->arena, container, expression->parts.items[i], child);
    }
    return cell_computed(resolver, container);
}

static Cell *fail_absent(Resolver *resolver, const Cell *holder, const Cell *cell,
                         const char *key) {
    resolver_refuse(resolver, holder, "cannot resolve %s: there is no key %s", holder->value->text,
                    key_join(resolver->arena, cell->path ? cell->path : "", key));
    if (cell == resolver->root && str_equal(key, "hydra"))
        error_hint(resolver->error, "the hydra block is read as in ${hydra:job.name}");
    hint_nearest(resolver->error, key, value_keys(resolver->arena, cell->value));
    return NULL;
}

// As in Hydra, the rest of the config does not see the `hydra` block as a key.
static Cell *visible_child(Resolver *resolver, const Cell *holder, Cell *cell, const char *key) {
    bool is_inside = holder->path && key_is_within(holder->path, "hydra");
    if (is_inside && resolver->hydra && cell == resolver->root && str_equal(key, "hydra"))
        return resolver->hydra;
    return child_named(resolver, cell, key);
}

Cell *resolver_descend(Resolver *resolver, Cell *holder, Cell *from, const char *key,
                       bool required) {
    Cell *cell = from;
    for (const char *at = key; *at;) {
        cell = resolver_follow(resolver, cell);
        if (!cell || (cell_is_unknown(cell) && required)) return cell;
        at += at == key ? *at == '[' : 1;
        size_t length = strcspn(at, ".[]");
        const char *name = str_copy_n(resolver->arena, at, length);
        Cell *child = visible_child(resolver, holder, cell, name);
        if (!child) return required ? fail_absent(resolver, holder, cell, name) : NULL;
        if (resolver->targets && child->path) PUSH(resolver->arena, resolver->targets, child->path);
        cell = child;
        at += length + (at[length] == ']');
    }
    return cell;
}

Cell *resolver_select(Resolver *resolver, Cell *holder, const char *key, bool required) {
    size_t dots = strspn(key, ".");
    Cell *from = dots ? holder : resolver->root;
    for (size_t i = 0; from && i < dots; i++)
        from = from->parent;
    if (!from)
        return resolver_refuse(resolver, holder, "%s reaches above the top", holder->value->text);
    return resolver_descend(resolver, holder, from, key + dots, required);
}

// A computed key may be a dotted path.
static Cell *evaluate_reference(Resolver *resolver, Cell *holder, const Expression *reference) {
    Text key = {.arena = resolver->arena};
    for (int i = 0; i < reference->dots; i++)
        text_append(&key, ".");
    for (int i = 0; i < reference->parts.count; i++) {
        Cell *part = resolver_evaluate(resolver, holder, reference->parts.items[i]);
        if (!part || cell_is_unknown(part)) return part;
        if (value_is_text(part->value, ""))
            return resolver_refuse(resolver, holder, "a key in %s is empty", holder->value->text);
        if (i) text_append(&key, ".");
        if (!resolver_append(resolver, holder, &key, part->value)) return NULL;
    }
    Cell *cell = resolver_select(resolver, holder, text_string(&key), true);
    if (cell) cell = resolver_follow(resolver, cell);
    for (const Cell *above = holder->parent; above; above = above->parent)
        if (above == cell)
            return resolver_refuse(resolver, holder, "refers to %s, which holds it: a cycle",
                                   cell->path);
    return cell;
}

static Cell *evaluate_call(Resolver *resolver, Cell *holder, const Expression *call) {
    Cell *name = resolver_evaluate(resolver, holder, call->name);
    if (!name || cell_is_unknown(name)) return name;
    Cell *arguments = evaluate_parts(resolver, holder, call);
    if (!arguments || cell_is_unknown(arguments)) return arguments;
    return resolver_call(resolver, holder, name->value->text, arguments->value->children);
}

Cell *resolver_evaluate(Resolver *resolver, Cell *holder, const Expression *expression) {
    if (resolver->chain == LONGEST_CHAIN)
        return resolver_refuse(resolver, holder, "interpolations chain past the limit of %d",
                               LONGEST_CHAIN);
    resolver->chain++;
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
    Resolver resolver = {.arena = arena, .now = context.now, .targets = targets, .error = error};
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
        cell = child_named(resolver, cell, keys.items[i]);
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

const Value *resolve_reference(Arena *arena, const Value *root, const char *path) {
    Error ignored = {0};
    Resolver resolver = new_resolver(arena, (ResolveContext){root}, NULL, &ignored);
    const Cell *cell = follow_path(&resolver, path);
    return cell ? cell->value : NULL;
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
