#!/bin/sh
# Prints the C source of builtin_configs, which holds the files that are named as arguments.
set -eu

echo '#include "core/config/search.h"'
echo 'const BuiltinFile builtin_configs[] = {'
for file in "$@"; do
    printf '{"%s", ""\n' "$file"
    od -An -v -tx1 "$file" | sed -e 's/ *\([0-9a-f][0-9a-f]\) */\\x\1/g' -e 's/.*/"&"/'
    echo '},'
done
echo '{0}};'
