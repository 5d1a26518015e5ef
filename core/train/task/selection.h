// Which parameters `freeze`, `thaw` and `optimizer_groups` pick. A pattern is a dotted path or a
// glob, and picks everything beneath what it matches. It may begin with the model's name, and must
// for any model but the first.
#pragma once

#include "core/train/task/task.h"

bool selection_picks(const Task *task, const Model *model, StringList patterns, const char *name);
bool selection_has_adapter(const Task *task, const Model *model, const char *path);
// For the whole run.
bool selection_is_frozen(const Task *task, const Model *model, const char *name);
// For now. `holding` may be NULL.
bool selection_is_held(const Task *task, const Model *model, const Holding *holding,
                       const char *name);
bool selection_is_moved(const Task *task, const Model *model, const Update *update,
                        const char *name);
// The first group that picks the parameter, or the optimizer's own settings.
OptimizerGroup selection_group(const Task *task, const Model *model, const char *name);
// Refuses a pattern, in that field of `owner`, that matches no parameter.
bool selection_check_patterns(const Task *task, const Instance *owner, const char *field,
                              StringList patterns, Error *error);
// Refuses a pattern of the settings that has no effect.
bool selection_check(const Task *task, Error *error);
