// What the steps of opening a `table` dataset share; private to this folder.
#pragma once

#include "core/data/table/rows.h"

typedef struct {
    const char *paths[SPLIT_COUNT];
    StringList target, features, exclude, categorical, numeric, dates;
    const Value *split;
    double test_fraction;
    int max_categories;
    bool skip_bad;
    TableOptions reading;
} TableFields;

typedef struct {
    enum { BY_AUTO, BY_CHANCE, BY_STRATA, BY_GROUP, BY_TIME, BY_COLUMN } method;
    const char *column; // NULL for chance, and for the strata of the target
} SplitRule;

typedef struct {
    Dataset *dataset;
    const TableFields *fields;
    Arena *scratch; // holds the tables
    Error *error;
    SplitRule rule;
    TableSource source;    // of the file that training rows come from
    const char **left_out; // why each of its columns is no feature; NULL if it is one, or a target
} Opening;

// Failures are ERROR_CONFIG.
bool split_rule_read(const Instance *instance, SplitRule *rule, Error *error);
// Settles BY_AUTO, where the table has a column that names the splits.
void split_rule_settle(Opening *opening);
// Moves rows from the training part of the source to the others.
bool split_rows(Opening *opening);

// The column that a field names; else -1, after an ERROR_CONFIG.
int roles_find(const Opening *opening, const char *field, const char *name);
// These fill in the source's targets, and its features with `left_out`.
bool roles_take_targets(Opening *opening);
bool roles_take_features(Opening *opening);

// For a source that has the columns of the signature: fails if the config chooses others.
bool roles_check_known(const Opening *opening, const TableSource *source);
// Whether one of the names means that column.
bool roles_names_column(const DataTable *table, StringList names, int index);

// Fills in the signature from the training rows, and drops the features that those cannot teach.
bool fit_signature(Opening *opening);
// Logs what each column has become, or adds that to the report.
void describe_columns(const Opening *opening);
