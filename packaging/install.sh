#!/bin/sh
# Puts kiln's files under $DESTDIR$PREFIX, or takes them away:
#
#   install.sh install PROGRAM [MODULE...]
#   install.sh uninstall
set -eu
umask 022

# Only bash expands the ~ of `make PREFIX=~/.local`.
with_home() {
    case $1 in
    \~ | \~/*) printf '%s\n' "$HOME${1#?}" ;;
    *) printf '%s\n' "$1" ;;
    esac
}

prefix=$(with_home "${PREFIX-/usr/local}")
prefix=${prefix%/}
root=$(with_home "${DESTDIR:-}")$prefix
action=$1
shift

give_up() {
    printf 'error: %s\n  %s\n' "$1" "$2" >&2
    exit 1
}

# pkg-config splits its values as a shell does.
pkg_config_file() {
    cat <<END
prefix=$(printf '%s\n' "$prefix" | sed "s/[ \"#'\\\\]/\\\\&/g")
includedir=\${prefix}/include

Name: kiln
Description: The header for plugins of kiln, a deep-learning trainer
Version: $("$program" --version | cut -d ' ' -f 2)
Cflags: -I\${includedir}
Libs: -lm
END
}

# Calls a function with each text file's place and the command that prints it.
each_text() {
    "$1" include/kiln.h "$program" header
    "$1" share/pkgconfig/kiln.pc pkg_config_file
    "$1" share/man/man1/kiln.1 "$program" help --man
    "$1" share/bash-completion/completions/kiln "$program" completion bash
    "$1" share/zsh/site-functions/_kiln "$program" completion zsh
    "$1" share/fish/vendor_completions.d/kiln.fish "$program" completion fish
}

refused() {
    give_up "cannot change $root/$1" "run make with sudo, or name a folder of your own: PREFIX=~/.local"
}

# `install` replaces a file, and does not write into it, so a kiln that is training goes on.
put() {
    install -D -m "$1" -- "$2" "$root/$3" || refused "$3"
}

put_text() {
    place=$1
    shift
    "$@" >"$text"
    put 644 "$text" "$place"
}

remove() {
    rm -f -- "$root/$1" || refused "$1"
}

remove_modules() {
    remove lib/kiln/kiln-cuda.so
    remove lib/kiln/kiln-mpi.so
    rmdir -- "$root/lib/kiln" 2>/dev/null || true
}

case $prefix in
"" | /*) ;;
*) give_up "PREFIX=$prefix is not an absolute path" "give one, such as PREFIX=$PWD/$prefix" ;;
esac

program=${1:-}
if [ "$action" = uninstall ]; then
    [ -e "$root/bin/kiln" ] || echo "there is no $root/bin/kiln; is PREFIX the one that it was installed with?" >&2
    remove bin/kiln
    remove_modules
    each_text remove
    exit
fi

shift
text=$(mktemp)
trap 'rm -f "$text"' EXIT
put 755 "$program" bin/kiln
# One that an earlier build left would not fit this program.
remove_modules
for module; do
    put 644 "$module" "lib/kiln/${module##*/}"
done
each_text put_text

[ -z "${DESTDIR:-}" ] || exit 0
echo "installed $root/bin/kiln"
case :$PATH: in
*":$root/bin:"*) ;;
*) echo "$root/bin is not on your PATH" ;;
esac
