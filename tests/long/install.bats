#!/usr/bin/env bats
# kiln as a new user meets it: built and installed in minimal Debian systems, from the last commit.
# shellcheck disable=SC2016,SC2154 # the user's shell expands its commands, and bats sets $stderr
bats_require_minimum_version 1.5.0
load debian

USER_HOME="/home/Zoé Müller"
WORK="$USER_HOME/mes données (été)"

setup_file() {
    ((EUID != 0)) || debian_bootstrap
}

setup() {
    ((EUID == 0)) || skip "debootstrap and chroot need root"
}

# add_user SYSTEM: one who is not root, with an experiment, its table and a plugin in WORK.
add_user() {
    system=$1
    local work=$DEBIAN_SYSTEMS/$system$WORK
    mkdir -p "$work"
    cp "$BATS_TEST_DIRNAME/../../examples/plugins/charbonnier.c" "$work/ma pénalité.c"
    seq 200 | awk 'BEGIN { print "size,rooms,price" } { print $1 "," $1 % 7 "," 3 * $1 + $1 % 7 }' >"$work/prix d'été.csv"
    cat >"$work/expérience 1.yaml" <<'END'
task: regression
dataset: {table: {path: prix d'été.csv, target: price}}
model: {sequential: {layers: [{linear: {out_features: 8}}, relu, linear]}}
batch_size: 16
threads: 1
max_steps: 20
END
    inside "$system" useradd --home-dir "$USER_HOME" --no-create-home --user-group zoe
    inside "$system" chown -R zoe:zoe "$USER_HOME"
}

# as_user SCRIPT
as_user() {
    inside "$system" setpriv --reuid zoe --regid zoe --clear-groups env -C "$WORK" HOME="$USER_HOME" \
        PATH="$USER_HOME/.local/bin:/usr/bin:/bin" LANG=C.UTF-8 bash -euc "$1"
}

# refused ARGUMENTS TEXT: training with those arguments ends with exit code 2, and says the text.
refused() {
    run -2 as_user "kiln train 'expérience 1.yaml' $1"
    [[ $output == *"$2"* ]]
}

trains_resumes_and_exports() {
    as_user '
        kiln train "expérience 1.yaml" run_dir=entier
        kiln train "expérience 1.yaml" max_steps=10
        kiln train --resume max_steps=20
        for run in entier latest; do kiln predict "$run" prix*.csv -o "$run.csv"; done
        cmp entier.csv latest.csv
        kiln export onnx latest -o "modèle final.onnx"
        test -s "modèle final.onnx"'
}

compiles_a_plugin() {
    as_user 'kiln train "expérience 1.yaml" "plugins=ma pénalité.c" loss=charbonnier'
}

trains_on_two_ranks() {
    run -0 as_user 'kiln train "expérience 1.yaml" --nproc 2'
    [[ $output == *"2 ranks"* ]]
}

@test "with only git and make, make demo works in a fresh clone" {
    debian_with_clone demo
    inside demo make -C /root/kiln demo
    [[ -s $DEBIAN_SYSTEMS/demo/root/kiln/fashion_cnn.onnx ]]
}

@test "with only git and make, make test works in a fresh clone" {
    debian_with_clone test
    inside test make -C /root/kiln test
}

@test "installed from a clone that is then deleted, kiln works for a user" {
    debian_with_clone demo
    inside demo make -C /root/kiln
    debian_copy clone demo
    add_user clone
    inside clone mv /root/kiln "$USER_HOME/dépôt de kiln"
    inside clone chown -R zoe:zoe "$USER_HOME"
    run -2 as_user 'make -C ~/dépôt* install'
    [[ $output == *"run make with sudo"* ]]
    as_user 'make -C ~/dépôt* install PREFIX=~/.local && rm -rf ~/dépôt*'
    trains_resumes_and_exports
    compiles_a_plugin
    refused '--nproc 2' 'install Open MPI (libopenmpi-dev and openmpi-bin on Debian)'
}

@test "installed under a path with spaces and accents, kiln trains on two ranks" {
    debian_with_clone test
    inside test sh -c 'cd /root/kiln && sh tests/tools/require.sh build test && make products'
    debian_copy ranks test
    add_user ranks
    inside ranks make -C /root/kiln install PREFIX="$USER_HOME/.local"
    inside ranks chown -R zoe:zoe "$USER_HOME"
    inside ranks rm -rf /root/kiln
    trains_on_two_ranks
}

@test "the source archive builds a package without git, and the package brings what kiln needs" {
    debian_copy archive
    debian_install archive --no-install-recommends make
    make -s -C "$BATS_TEST_DIRNAME/../.." dist BUILD="$BATS_TEST_TMPDIR"
    tar -xf "$BATS_TEST_TMPDIR"/kiln-*.tar.gz -C "$DEBIAN_SYSTEMS/archive/root" --no-same-owner
    inside archive sh -ec 'cd /root/kiln-* && make deb && mv build/*.deb /srv/kiln.deb
        make deb && cmp build/*.deb /srv/kiln.deb && ! command -v git'
    # The project has no address, and whoever hands the package on sets DEBEMAIL.
    lintian --allow-root --fail-on error,warning --suppress-tags bogus-mail-host,bogus-mail-host-in-debian-changelog \
        "$DEBIAN_SYSTEMS/archive/srv/kiln.deb"

    debian_copy package
    cp "$DEBIAN_SYSTEMS/archive/srv/kiln.deb" "$DEBIAN_SYSTEMS/package/srv"
    add_user package
    debian_install package --no-install-recommends /srv/kiln.deb
    trains_resumes_and_exports
    refused '"plugins=ma pénalité.c"' 'there is no C compiler'
    refused '--nproc 2' 'openmpi-bin on Debian'

    inside package dpkg --purge kiln
    debian_install package /srv/kiln.deb
    compiles_a_plugin
    run -0 as_user 'kiln doctor'
    for library in OpenBLAS libcurl libzmq; do grep -i "^$library" <<<"$output" | grep -w yes; done
    debian_install package --no-install-recommends openmpi-bin
    trains_on_two_ranks
}
