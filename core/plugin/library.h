// The plugins that this process has loaded. Each is loaded once, and stays until the process ends.
#pragma once

#include "core/plugin/bundle.h"
#include "core/plugin/kiln.h"
#include "core/registry/registry.h"

typedef struct PluginOp PluginOp; // core/plugin/kinds/op.h

typedef struct {
    const Kind *kind;
    const Component *component;
} PluginComponent;

struct KilnPlugin {
    Arena *arena;
    const char *digest; // its bundle's
    LIST(PluginComponent) components;
    LIST(PluginOp *) ops;
    Error error; // the first thing that it added wrongly
};

// Compiles the bundle if it is source, loads it and calls its entry point. That runs its code, so
// ask consent.h first. Failures are ERROR_CONFIG.
const KilnPlugin *library_load(const Bundle *bundle, Error *error);
// These give NULL for what has not been loaded.
const KilnPlugin *library_find(const char *digest);
PluginOp *library_find_op(const KilnOp *described);
// "a.c or b.so": the files of those whose code may have run, or NULL. A signal handler may call it.
const char *library_names(void);
