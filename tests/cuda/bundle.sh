#!/bin/bash
# Packs the programs, their libraries and the scripts that gpu.sh needs, for a machine that has only
# CUDA and PyTorch. The C library is that machine's own, since its driver needs that one.
#
# usage: bundle.sh PROGRAMS ARCHIVE
set -euo pipefail
programs=$1
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
top=$stage/kiln-gpu
mkdir -p "$top"/{bin/tests,lib,libexec}

cp --parents tests/cuda/{gpu.sh,check_tasks.sh,bench.py} tests/cuda/workloads/* tests/cli/experiments.bash \
    tests/peers/twin.py tests/peers/workloads/*.yaml "$top"
strip --strip-debug -o "$top/libexec/kiln-cuda.so" "$programs/kiln-cuda.so"
[[ ! -f $programs/kiln-mpi.so ]] || strip --strip-debug -o "$top/libexec/kiln-mpi.so" "$programs/kiln-mpi.so"

# Each program gets a wrapper, so that the libraries reach no other process.
for program in kiln tests/unit tests/make_data; do
    name=${program#tests/}
    strip --strip-debug -o "$top/libexec/$name" "$programs/$program"
    ldd "$programs/$program" | awk '$3 ~ /^\// && $1 !~ /^lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so/ { print $3 }' |
        xargs cp -L -t "$top/lib"
    cat >"$top/bin/$program" <<WRAPPER
#!/bin/sh
top=\$(realpath "\$0")
top=\${top%/bin/*}
LD_LIBRARY_PATH=\$top/lib\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH} exec "\$top/libexec/$name" "\$@"
WRAPPER
    chmod +x "$top/bin/$program"
done

cat >"$top/gpu" <<'ENTRY'
#!/bin/sh
# usage: gpu check|bench [OPTION...]
top=$(dirname "$0")
exec "$top/tests/cuda/gpu.sh" "$top/bin" "$@"
ENTRY
chmod +x "$top/gpu"
tar -C "$stage" -czf "$2" kiln-gpu
du -h "$2"
