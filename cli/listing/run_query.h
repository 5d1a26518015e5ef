// Which runs `kiln runs` shows, and in what order.
#pragma once

#include "cli/command.h"
#include "cli/listing/run_list.h"

typedef struct Condition Condition;

typedef struct {
    StringList statuses; // none means any
    LIST(const Condition *) conditions;
    const char *sort_key; // NULL for the newest first
    bool is_reversed;
    int64_t limit;
    StringList columns;
} RunQuery;

bool run_query_parse(const Invocation *call, RunQuery *query, Error *error);
// Leaves in the list what is asked for. Fails if no run has one of the keys.
bool run_query_apply(const RunQuery *query, const Registry *registry, RunList *list, Error *error);
