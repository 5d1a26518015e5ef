#!/usr/bin/env bats
# A folder includes only from itself and from those before it, and only cli/ names a back end.

LAYERS="core/base core/config core/registry core/formats core/net core/text core/graph core/compile
    backends core/nn core/onnx core/models core/losses core/metrics core/optim core/data core/infer
    core/profile core/train core/rl core/tasks core/callbacks core/report core/loggers core/plugin cli"

# Prints each include under the current folder that breaks the rule.
violations() {
    grep -rE --include='*.[ch]' '^\s*#\s*include\s*("|<(core|backends|cli|tests)/)' core backends cli |
        awk -F '["<>:]' -v layers="${LAYERS//$'\n'/ }" '
            function layer(path, parts) {
                split(path, parts, "/")
                return parts[1] == "core" ? "core/" parts[2] : parts[1]
            }
            BEGIN { for (i = split(layers, names, " "); i > 0; i--) rank[names[i]] = i }
            $3 ~ /\.pb-c\.h$/ { next } # generated
            {
                from = layer($1)
                to = layer($3)
                if (!(from in rank) || !(to in rank) || $3 ~ /\.\./ || rank[to] > rank[from] ||
                    (to == "backends" && from != "backends" && from != "cli"))
                    print $1 " includes " $3
            }'
}

@test "every include follows the layering" {
    cd "$BATS_TEST_DIRNAME/../.."
    run violations
    echo "$output"
    [ -z "$output" ]
}

@test "an include against the layering is found" {
    folder=$(mktemp -d)
    cd "$folder"
    mkdir -p core/base core/nn core/unlisted backends/cpu cli
    printf '#include "%s"\n' core/base/a.h core/nn/a.h ../nn/a.h >core/base/a.c
    printf '#include "%s"\n' core/base/a.h backends/cpu/a.h >core/nn/a.c
    printf '#include "%s"\n' core/base/a.h >core/unlisted/a.c
    printf '#include <%s>\n' stdio.h core/nn/a.h >backends/cpu/a.c
    printf '#include "%s"\n' backends/cpu/a.h tests/support/test.h >cli/a.c
    found=$(violations | LC_ALL=C sort)
    rm -r "$folder"
    [ "$found" = "backends/cpu/a.c includes core/nn/a.h
cli/a.c includes tests/support/test.h
core/base/a.c includes ../nn/a.h
core/base/a.c includes core/nn/a.h
core/nn/a.c includes backends/cpu/a.h
core/unlisted/a.c includes core/base/a.h" ]
}
