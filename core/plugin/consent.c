// Decides from where a value came, the user's records and the command line.
#include "core/plugin/consent.h"

#include "core/losses/loss.h"
#include "core/nn/layer.h"
#include "core/plugin/entry.h"
#include "core/plugin/keeper.h"
#include "core/train/settings/trust.h"

// That of the run which the value, or else the config, belongs to.
static int64_t start_time(Arena *arena, const Composition *composition, const Value *value) {
    const char *keeper = keeper_of(arena, value);
    if (!keeper) keeper = keeper_of(arena, composition->request.saved);
    return keeper ? keeper_start_time(keeper) : composition->request.occasion.now;
}

// Without an experiment, only an override of `plugins` itself counts: the current folder, whose
// config groups could add some, may be someone else's run.
static bool is_named_now(Arena *arena, const Consent *consent, const char *digest) {
    ConfigRequest request = consent->typed;
    Composition outline;
    request.outline = true;
    bool has_file = request.experiment || request.config_name;
    if (!has_file || !config_compose(arena, consent->registry, &settings_record, &request, &outline,
                                     NEW(arena, Error))) {
        has_file = false;
        request.experiment = request.config_name = NULL;
        request.saved = value_new(arena, VALUE_MAP, (Origin){0});
        if (!config_compose(arena, consent->registry, &settings_record, &request, &outline,
                            NEW(arena, Error)))
            return false;
    }
    ValueList entries =
        entries_of(arena, resolve_at(arena, outline.context, PLUGINS_KEY, NULL, NEW(arena, Error)));
    for (int i = 0; i < entries.count; i++) {
        const Value *entry = entries.items[i];
        Bundle bundle;
        if ((has_file || !entry->origin.line) && entry_path(entry) && !keeper_of(arena, entry) &&
            entry_read(arena, &outline, entry, &bundle, NEW(arena, Error)) &&
            str_equal(bundle.digest, digest))
            return true;
    }
    return false;
}

bool consent_to_plugin(const Consent *consent, const Composition *composition, const Value *entry,
                       const char *digest) {
    Arena *arena = arena_new();
    const ConfigRequest *request = &composition->request;
    bool is_own = !request->saved && !request->is_replayed && !keeper_of(arena, entry);
    bool consents = is_own || consent->trusts ||
                    trust_knows_plugin(start_time(arena, composition, entry), digest) ||
                    is_named_now(arena, consent, digest);
    arena_free(arena);
    return consents;
}

static bool is_said_now(Arena *arena, const Consent *consent, Leaf leaf) {
    if (!consent->typed.experiment && !consent->typed.config_name) return false;
    Composition named;
    Error *ignored = NEW(arena, Error);
    if (!config_compose(arena, consent->registry, &settings_record, &consent->typed, &named,
                        ignored))
        return false;
    const Value *value = resolve_at(arena, named.context, leaf.path, NULL, ignored);
    return value && !keeper_of(arena, value) && value_equal(value, leaf.value);
}

bool consent_check_fields(const Consent *consent, const Config *config, Error *error) {
    if (consent->trusts) return true;
    Arena *arena = arena_new();
    LeafList all = {0}, unknown = {0};
    instance_outside_values(arena, config->settings, &all);
    for (int i = 0; i < all.count; i++) {
        Leaf leaf = all.items[i];
        if ((leaf.kind == &layer_kind || leaf.kind == &loss_kind) && keeper_of(arena, leaf.value) &&
            !trust_knows(start_time(arena, &config->composition, leaf.value), leaf) &&
            !is_said_now(arena, consent, leaf))
            PUSH(arena, &unknown, leaf);
    }
    if (unknown.count) trust_refuse(unknown, error);
    arena_free(arena);
    return !unknown.count;
}
