#!/bin/sh
# Packs the last commit as FOLDER/NAME.tar.gz, with the same bytes each time: dist.sh NAME FOLDER
set -eu
archive=$2/$1.tar

if [ ! -e .git ]; then
    echo "error: make dist packs a commit, and this folder is no git clone" >&2
    exit 1
fi
[ -z "$(git status --porcelain)" ] || echo "warning: changes that are not committed are left out" >&2
mkdir -p "$2"
git -c tar.umask=022 -c core.autocrlf=false archive --format=tar --prefix="$1/" -o "$archive" HEAD
gzip -9nf "$archive"
echo "$archive.gz"
