// Fuzzes a config file's YAML, and the interpolations in it.
#include "core/config/expression.h"
#include "core/config/resolve.h"
#include "core/config/yaml.h"
#include "tests/fuzz/fuzzer.h"

bool fuzz_interpolation(Arena *arena, Bytes input, Error *error) {
    const Value *tree = yaml_parse(arena, "a.yaml", input_text(arena, input), error);
    if (!tree) return false;
    if (!value_is(tree, VALUE_MAP)) return fail(error, ERROR_CONFIG, "it is no mapping");
    if (!expression_check_tree(arena, tree, "", error)) return false;
    StringList targets = {0};
    const Value *resolved = resolve(arena, (ResolveContext){tree, .now = 1}, &targets, error);
    if (!resolved) return false;
    yaml_format(arena, resolve_escape(arena, resolved));
    json_format(arena, resolved);
    // A run's saved config is the config that it was started with.
    const Value *saved = yaml_parse(arena, "saved.yaml", yaml_format(arena, tree), error);
    INSIST(saved && value_equal(tree, saved));
    return true;
}
