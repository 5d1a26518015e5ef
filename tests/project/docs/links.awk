# Prints each relative link of the given Markdown pages whose file or heading does not exist.

# As GitHub makes one of a heading.
function anchor(heading) {
    sub(/^#+ +/, "", heading)
    gsub(/\]\([^)]*\)/, "", heading)
    heading = tolower(heading)
    gsub(/[^a-z0-9_ -]/, "", heading)
    gsub(/ /, "-", heading)
    return heading
}

function has_anchor(page, name, line, inside, count, found) {
    if (!(page in is_read)) {
        is_read[page] = 1
        while ((getline line <page) > 0) {
            if (line ~ /^ *```/) inside = !inside
            if (inside || line !~ /^#+ /) continue
            found = anchor(line)
            anchors[page, count[found] ? found "-" count[found] : found] = 1
            count[found]++
        }
        close(page)
    }
    return (page, name) in anchors
}

function resolves(link, parts, path) {
    split(link, parts, "#")
    path = FILENAME
    if (parts[1] != "") {
        sub(/[^\/]*$/, "", path)
        path = path parts[1]
    }
    if (!(path in exists)) exists[path] = path !~ /'/ && !system("test -e '" path "'")
    return exists[path] && (parts[2] == "" || has_anchor("./" path, parts[2]))
}

/^ *```/ { fenced = !fenced }

!fenced {
    text = $0
    gsub(/`[^`]*`/, "", text)
    for (; match(text, /\]\([^)]+\)/); text = rest) {
        link = substr(text, RSTART + 2, RLENGTH - 3)
        rest = substr(text, RSTART + RLENGTH)
        if (link !~ /^[a-z]+:/ && !resolves(link)) print FILENAME ":" FNR ": " link
    }
}
