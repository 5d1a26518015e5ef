// What composition asks its caller about the meaning of keys. In each function, `root` is the tree
// so far and `path` is a dotted path into it, which need not exist yet.
#pragma once

#include "core/config/value.h"

typedef enum {
    KEY_UNKNOWN,
    KEY_KNOWN,        // it may be set without a `+`
    KEY_TEXT,         // and it holds a string
    KEY_TEXT_OR_TREE, // a string, or else a list or mapping
} KeyKnowledge;

typedef struct Schema Schema;

struct Schema {
    // Of an unknown key, also fills `error` with the reason, at `origin`.
    KeyKnowledge (*know)(const Schema *schema, const Value *root, const char *path, Origin origin,
                         Error *error);
    // Called before `incoming` is merged into `root` at `path`. Rewrites its short forms, and
    // empties the parts of `root` that they replace. With `replaces`, long forms replace too.
    bool (*prepare)(const Schema *schema, Value *root, const char *path, Value *incoming,
                    bool replaces, Error *error);
    // Options that a group has without a file. Each stands for a config that is just that word.
    StringList (*group_options)(const Schema *schema, const char *group);
    // Where the configs of a group go, unless they say otherwise; `package` is Hydra's answer.
    const char *(*group_package)(const Schema *schema, const char *package);
    // How to write what `text` may have meant, where a component's name was due; else NULL.
    const char *(*misnomer_hint)(const Schema *schema, const Value *root, const char *path,
                                 const char *text);
};
