// Plugins: C files and shared libraries that add components and ops. docs/plugins.md is for those
// who write them.
//
//     entry -> bundle of files -> consent -> compiler -> library -> adapter -> a config's registry
#pragma once

#include "core/plugin/consent.h"

// From now on, a config that is loaded with the registry gets the plugins that it lists. `typed` is
// what the command line says, and `trusts` whether it has --trust.
void plugins_enable(Arena *arena, Registry *registry, ConfigRequest typed, bool trusts);
// As if --trust had been typed.
void plugins_trust(const Registry *registry);
// Whether the user stands for all the plugins of a saved config, so that loading it refuses none.
bool plugins_are_trusted(const Registry *registry, const Value *saved);
// Warns of each typed plugin that adds components, if the config names none of them.
void plugins_warn_of_idle(Arena *arena, const Config *config);
