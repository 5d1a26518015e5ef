// Whether the user stands for what a config would run through plugins. An experiment that is named
// now is the user's word. A config that was saved or is replayed may be someone else's, and needs
// one of these: --trust, the record of core/train/settings/trust.h, or the same in what is typed
// now.
#pragma once

#include "core/plugin/bundle.h"

typedef struct {
    const Registry *registry;
    ConfigRequest typed; // what the command line says; it need name no experiment
    bool trusts;         // --trust
} Consent;

// `digest` is that of the code that the entry of `plugins` means.
bool consent_to_plugin(const Consent *consent, const Composition *composition, const Value *entry,
                       const char *digest);
// Any command that builds a model runs its layers and its loss, so this holds their fields that
// reach outside to the same rule. Those of other components are left to trust_check.
bool consent_check_fields(const Consent *consent, const Config *config, Error *error);
