// The resolvers of OmegaConf and Hydra, and `eval`.
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/config/arithmetic.h"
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
} Call;

static Cell *text_result(const Call *call, const char *text) {
    return cell_computed(call->resolver,
                         value_string(call->arena, text, call->holder->value->origin));
}

static Cell *null_result(const Call *call) {
    return cell_computed(call->resolver,
                         value_new(call->arena, VALUE_NULL, call->holder->value->origin));
}

// A container that takes the holder's place, and whose own interpolations are resolved from there.
static Cell *config_result(const Call *call, Value *container) {
    value_place(container, call->holder->value->origin);
    return cell_new(call->resolver, container, call->holder->parent, call->holder->path);
}

// The failure that another module has reported becomes the holder's.
static Cell *pass_on(const Call *call, const Error *problem) {
    resolver_refuse(call->resolver, call->holder, "%s: %s", call->name, problem->message);
    if (problem->hint[0]) error_hint(call->resolver->error, "%s", problem->hint);
    return NULL;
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

static Cell *found_or_default(const Call *call, Cell *found) {
    if (failed(call->resolver->error)) return NULL;
    if (found && !cell_is_unknown(found)) return resolver_follow(call->resolver, found);
    return call->second ? cell_computed(call->resolver, call->second) : null_result(call);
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

static Cell *required_target(const Call *call) {
    Cell *cell = resolver_select(call->resolver, call->holder, call->first->text, true);
    return cell ? resolver_follow(call->resolver, cell) : NULL;
}

static const char *replaced(Arena *arena, const char *text, const char *old, const char *with) {
    Text out = {.arena = arena};
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old))
        text_printf(&out, "%.*s%s", (int)(at - text), text, with);
    text_append(&out, text);
    return text_string(&out);
}

static Cell *oc_deprecated(const Call *call) {
    Cell *target = required_target(call);
    const char *message = value_is(call->second, VALUE_STRING)
                              ? call->second->text
                              : "$OLD_KEY is deprecated; use $NEW_KEY";
    message = replaced(call->arena, message, "$OLD_KEY", call->holder->path);
    if (target) log_warning("%s", replaced(call->arena, message, "$NEW_KEY", call->first->text));
    return target;
}

// The values are references, so that they are resolved where they lie.
static Cell *oc_dict(const Call *call) {
    Cell *target = required_target(call);
    if (!target || cell_is_unknown(target)) return target;
    const char *key = call->first->text;
    if (target->value->type != VALUE_MAP)
        return resolver_refuse(call->resolver, call->holder,
                               "%s takes the key of a mapping, but %s is %s", call->name, key,
                               value_describe(target->value).text);
    Value *list = value_new(call->arena, VALUE_LIST, (Origin){0});
    bool of_keys = str_ends_with(call->name, "keys");
    for (int i = 0; i < target->value->children.count; i++) {
        const Value *entry = target->value->children.items[i];
        const char *text = of_keys ? entry->key
                                   : str_format(call->arena, "${%s%s.%s}", *key == '.' ? "." : "",
                                                key, entry->key);
        value_append(call->arena, list,
                     scalar_read(call->arena, of_keys ? entry->key_type : VALUE_STRING, text,
                                 (Origin){0}, call->resolver->error));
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
    if (call->first->type != VALUE_STRING) return cell_computed(call->resolver, call->first);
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

Cell *resolver_call(Resolver *resolver, Cell *holder, const char *name, ValueList arguments) {
    StringList known = {0};
    for (int i = 0; i < COUNT_OF(resolvers); i++) {
        if (!resolvers[i].arguments && holder->value->origin.source) continue;
        PUSH(resolver->arena, &known, resolvers[i].name);
        if (!str_equal(name, resolvers[i].name)) continue;
        if (arguments.count < 1 || arguments.count > 1 + resolvers[i].takes_second ||
            (resolvers[i].takes_text && arguments.items[0]->type != VALUE_STRING))
            return resolver_refuse(resolver, holder, "%s takes %s", name, resolvers[i].arguments);
        return resolvers[i].run(&(Call){resolver, resolver->arena, holder, name, arguments.items[0],
                                        arguments.count > 1 ? arguments.items[1] : NULL});
    }
    resolver_refuse(resolver, holder, "there is no resolver named %s", name);
    hint_nearest(resolver->error, name, known);
    return NULL;
}
