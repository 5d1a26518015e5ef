// The resolvers of OmegaConf and Hydra, and `eval`.
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/config/arithmetic.h"
#include "core/config/python.h"
#include "core/config/resolver.h"
#include "core/config/scalar.h"
#include "core/config/yaml.h"

#include <stdlib.h>
#include <time.h>

// Each resolver has a first argument, and may have a second.
typedef struct {
    Resolver *resolver;
    Arena *arena;
    Cell *holder;
    const char *name;
    const Value *first, *second;
    Cell **cells; // of those two
} Call;

static Cell *text_result(const Call *call, const char *text) {
    return cell_computed(call->resolver,
                         value_string(call->arena, text, call->holder->value->origin));
}

static Cell *null_result(const Call *call) {
    return cell_computed(call->resolver,
                         value_new(call->arena, VALUE_NULL, call->holder->value->origin));
}

// The failure that another module has reported becomes the holder's.
static Cell *pass_on(const Call *call, const Error *problem) {
    resolver_refuse(call->resolver, call->holder, "%s: %s", call->name, problem->message);
    if (problem->hint[0]) error_hint(call->resolver->error, "%s", problem->hint);
    return NULL;
}

// A container that takes the holder's place, and whose own interpolations are resolved from there.
static Cell *config_result(const Call *call, Value *container) {
    value_place(container, call->holder->value->origin);
    Error problem = {0};
    if (!resolver_spend(call->resolver, call->holder, value_count(container))) return NULL;
    if (call->resolver->plain && !expression_check_tree(call->arena, container, "", &problem))
        return pass_on(call, &problem);
    return cell_new(call->resolver, container, call->holder->parent, call->holder->path);
}

static Cell *oc_env(const Call *call) {
    Resolver *resolver = call->resolver;
    const char *name = call->first->text, *text = getenv(name);
    if (text && !text_is_utf8(text))
        return resolver_refuse(resolver, call->holder, "the environment variable %s is not UTF-8",
                               name);
    if (text) return text_result(call, text);
    if (!call->second) {
        resolver_refuse(resolver, call->holder, "the environment variable %s is not set", name);
        error_hint(resolver->error, "set it, or give a default: ${oc.env:%s,DEFAULT}", name);
        return NULL;
    }
    if (value_is_null(call->second)) return null_result(call);
    Text fallback = {.arena = call->arena};
    return resolver_append(resolver, call->holder, &fallback, call->second)
               ? text_result(call, text_string(&fallback))
               : NULL;
}

// A `???` gives way to the default, but a reference to one does not.
static Cell *found_or_default(const Call *call, Cell *place) {
    Cell *cell = place ? resolver_follow(call->resolver, place) : NULL;
    if (failed(call->resolver->error)) return NULL;
    if (cell && (!value_is_missing(cell->value) || (cell != place && cell->path))) return cell;
    return call->second ? call->cells[1] : null_result(call);
}

static Cell *oc_select(const Call *call) {
    return found_or_default(
        call, resolver_select(call->resolver, call->holder, call->first->text, false));
}

static Cell *oc_decode(const Call *call) {
    if (value_is_null(call->first)) return null_result(call);
    if (call->first->type != VALUE_STRING)
        return resolver_refuse(call->resolver, call->holder,
                               "oc.decode takes text or null, but got %s",
                               value_describe(call->first).text);
    Error problem = {0};
    if (!resolver_spend(call->resolver, call->holder, (int64_t)strlen(call->first->text) / 4))
        return NULL;
    const Expression *expression =
        parse_argument(call->arena, call->first->text, call->holder->value->origin, &problem);
    return expression ? resolver_evaluate(call->resolver, call->holder, expression)
                      : pass_on(call, &problem);
}

// Text is YAML, in which a lone word is a key.
static Cell *oc_create(const Call *call) {
    Error problem = {0};
    Value *value = value_copy(call->arena, call->first);
    if (value->type == VALUE_NULL) return null_result(call);
    if (value->type == VALUE_STRING) value = yaml_parse(call->arena, "text", value->text, &problem);
    if (!value) return pass_on(call, &problem);
    if (value_is_container(value)) return config_result(call, value);
    if (value->type != VALUE_STRING && value->type != VALUE_NULL)
        return resolver_refuse(call->resolver, call->holder,
                               "oc.create takes a list, a mapping or YAML, but got %s",
                               value_describe(value).text);
    Value *map = value_new(call->arena, VALUE_MAP, value->origin);
    if (value->type == VALUE_STRING)
        value_set(call->arena, map, value->text, value_new(call->arena, VALUE_NULL, value->origin));
    return config_result(call, map);
}

static Cell *oc_deprecated(const Call *call) {
    if (call->second && call->second->type != VALUE_STRING)
        return resolver_refuse(call->resolver, call->holder,
                               "the message of oc.deprecated is text, but got %s",
                               value_describe(call->second).text);
    Cell *place = resolver_select(call->resolver, call->holder, call->first->text, true);
    Cell *target = place ? resolver_follow(call->resolver, place) : NULL;
    if (place && cell_is_unknown(place)) target = text_result(call, "???");
    const char *message =
        call->second ? call->second->text : "$OLD_KEY is deprecated; use $NEW_KEY";
    message = text_replaced(call->arena, message, "$OLD_KEY", call->holder->path);
    if (target)
        log_warning("%s", text_replaced(call->arena, message, "$NEW_KEY", call->first->text));
    return target;
}

// The values are references, so that they are resolved where they lie.
static Cell *oc_dict(const Call *call) {
    const char *key = call->first->text;
    Cell *target = resolver_select(call->resolver, call->holder, key, true);
    if (target) target = resolver_follow(call->resolver, target);
    if (!target || cell_is_unknown(target)) return target;
    if (target->value->type != VALUE_MAP || (call->resolver->plain && !target->path))
        return resolver_refuse(call->resolver, call->holder,
                               "%s takes the key of a mapping, but %s is %s", call->name, key,
                               target->value->type == VALUE_MAP
                                   ? "a resolver's result"
                                   : value_describe(target->value).text);
    Value *list = value_new(call->arena, VALUE_LIST, (Origin){0});
    bool of_keys = str_ends_with(call->name, "keys");
    for (int i = 0; i < target->value->children.count; i++) {
        const Value *entry = target->value->children.items[i];
        Value *item = scalar_of_key(call->arena, entry);
        if (!of_keys) {
            Text text = {.arena = call->arena};
            text_printf(&text, "${%s%s.", *key == '.' ? "." : "", key);
            python_write(&text, item);
            text_append(&text, "}");
            item = value_string(call->arena, text_string(&text), (Origin){0});
        }
        value_append(call->arena, list, item);
    }
    return config_result(call, list);
}

const char *resolve_time(Arena *arena, int64_t now, const char *format) {
    if (!now) now = system_start_time();
    struct tm parts;
    localtime_r(&(time_t){now / 1000000}, &parts);
    Text out = {.arena = arena};
    for (size_t length; *format; format += length) {
        length = *format == '%' ? strnlen(format, 2 + strspn(format + 1, "-_0^#EO")) : 1;
        char field[128];
        const char *directive = str_copy_n(arena, format, length);
        if (length == 1)
            text_append(&out, directive);
        else if (now == ANY_TIME)
            text_append(&out, (char[]){ANY_TEXT, '\0'});
        else if (str_equal(directive, "%f"))
            text_printf(&out, "%06d", (int)(now % 1000000));
        else
            text_append_n(&out, field, strftime(field, sizeof field, directive, &parts));
    }
    return text_string(&out);
}

static Cell *now(const Call *call) {
    return text_result(call, resolve_time(call->arena, call->resolver->now, call->first->text));
}

static Cell *hydra(const Call *call) {
    Resolver *resolver = call->resolver;
    if (!resolver->hydra)
        return resolver_refuse(resolver, call->holder,
                               "${hydra:...} is not known until the config is composed");
    return found_or_default(
        call, resolver_descend(resolver, call->holder, resolver->hydra, call->first->text, false));
}

static Cell *absolute(const Call *call) {
    if (!call->first->text || value_is_null(call->first)) return null_result(call);
    return text_result(call,
                       path_absolute(call->arena, path_expand(call->arena, call->first->text)));
}

static Cell *eval(const Call *call) {
    if (call->first->type != VALUE_STRING) return call->cells[0];
    Error problem = {0};
    Value *result =
        arithmetic_evaluate(call->arena, call->first->text, &call->resolver->copied, &problem);
    if (!result) return pass_on(call, &problem);
    value_place(result, call->holder->value->origin);
    return cell_computed(call->resolver, result);
}

static const struct {
    const char *name, *arguments; // one without the latter is for the `hydra` block alone
    Cell *(*run)(const Call *call);
    bool takes_text, takes_second;
} resolvers[] = {
    {"oc.env", "a variable's name and, optionally, a default", oc_env, true, true},
    {"oc.select", "a key and, optionally, a default", oc_select, true, true},
    {"oc.decode", "one text", oc_decode},
    {"oc.create", "one list or mapping", oc_create},
    {"oc.deprecated", "the new key and, optionally, a message", oc_deprecated, true, true},
    {"oc.dict.keys", "the key of a mapping", oc_dict, true},
    {"oc.dict.values", "the key of a mapping", oc_dict, true},
    {"now", "one format, such as %Y-%m-%d", now, true},
    {"hydra", "one key, such as job.name", hydra, true},
    {"eval", "one expression, in quotes if it has commas", eval},
    {"hydra.absolute", NULL, absolute},
};

Cell *resolver_call(Resolver *resolver, Cell *holder, const char *name, Cell *list) {
    ValueList arguments = list->value->children;
    StringList known = {0};
    for (int i = 0; i < COUNT_OF(resolvers); i++) {
        if (!resolvers[i].arguments && holder->value->origin.source) continue;
        PUSH(resolver->arena, &known, resolvers[i].name);
        if (!str_equal(name, resolvers[i].name)) continue;
        if (arguments.count < 1 || arguments.count > 1 + resolvers[i].takes_second ||
            (resolvers[i].takes_text && arguments.items[0]->type != VALUE_STRING))
            return resolver_refuse(resolver, holder, "%s takes %s", name, resolvers[i].arguments);
        return resolvers[i].run(&(Call){resolver, resolver->arena, holder, name, arguments.items[0],
                                        arguments.count > 1 ? arguments.items[1] : NULL,
                                        list->children});
    }
    resolver_refuse(resolver, holder, "there is no resolver named %s", name);
    resolver_hint_variable(resolver, name);
    hint_nearest(resolver->error, name, known);
    return NULL;
}
