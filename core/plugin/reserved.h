// The names that a plugin cannot take. They are those of version 1 of kiln.h, and no later version
// may add to them, since that would refuse plugins that have worked.
#pragma once

#include "core/registry/registry.h"

// A built-in component that kiln itself writes into configs, or looks for there. One that a later
// default names needs a spelling that no plugin can have, such as one with a dot.
bool component_is_reserved(const Kind *kind, const char *name);
// A field of a shared table, which may be NULL: a kind's common fields, or an Adaptation's.
bool field_is_reserved(const Field *shared, const char *name);
