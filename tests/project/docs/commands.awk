# Prints the command lines of a Markdown page that call kiln, each as LINE, a tab, and the command.
# One that the page interrupts with ^C gets `INTERRUPTED=1` in front.
#
# A command is any line of an `sh` block or an indented one, and a line after `$ ` in other blocks.
# With -v files=1 it writes the page's files instead: the `yaml` blocks that begin with `# NAME.yaml`.

function flush() {
    if (command != "" && !files) print start "\t" command
    command = ""
}

function take(text) {
    if (text ~ /^\^C/ && command != "") command = "INTERRUPTED=1 " command
    if (text !~ /(^|[ |(])kiln / || text ~ /^#/) return
    flush()
    start = FNR
    while (sub(/\\$/, "", text) && (getline more) > 0) text = text more
    command = text
}

/^ *```/ {
    flush()
    fenced = !fenced
    language = $1
    opened = FNR
    file = ""
    next
}

fenced && language == "```yaml" {
    if (files && FNR == opened + 1 && /^# [a-z][a-z0-9_\/]*\.yaml$/) file = $2
    if (file != "") print >file
    next
}

fenced && (sub(/^\$ /, "") || language == "```sh" || /^\^C/) { take($0) }

!fenced {
    indented = /^    / && (indented || previous == "")
    previous = $0
    if (indented) take(substr($0, 5))
}

END { flush() }
