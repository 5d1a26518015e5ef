# shellcheck shell=bash
# What scripts, configs and plugins can rely on.

# Prints one promise on each line: commands and their options; experiments; components and settings,
# with their fields' defaults and words; and the functions that plugins can call.
promised_names() {
    local command
    for command in $("$KILN" --help | sed -n 's/^  \([a-z]*\)  .*/\1/p'); do
        echo "command $command"
        "$KILN" "$command" --help | sed '1,/^options:/d' | cut -c1-24 | grep -oE -e ' --?[a-z][a-z-]*' |
            sed "s/^/option $command/"
    done
    "$KILN" list --json | jq -r 'to_entries[] | "\(.key) \(.value[].name)"'
    {
        "$KILN" help settings --json
        "$KILN" list --json | jq -r 'del(.experiment, .model) | to_entries[] | "\(.key) \(.value[].name)"' |
            xargs -L 1 "$KILN" help --json
    } | jq -r '.[] | "\(.kind // "top") \(.name)" as $owner | .fields[] | "field \($owner) \(.name) = \(.default)",
        "word \($owner) \(.name) \(.type | ltrimstr("list of ") | splits(" [|] ") | select(test("^[a-z0-9_]+$")))"' |
        grep -vE '^word .* (int|float|bool|string|path|any)$'
    "$KILN" header | grep -v '^ *//' | grep -oE '\bkiln_[a-z0-9_]+\(' | sed 's/^/function /; s/($//'
}
