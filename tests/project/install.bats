#!/usr/bin/env bats
# make install, uninstall and dist, and the man page. tests/long/install.bats tries whole systems.
# shellcheck disable=SC2154 # bats sets $stderr
load ../cli/common

SOURCE=$(realpath "$BATS_TEST_DIRNAME/../..")

# goal ARGUMENT...: MAKE=true keeps it from building again, with flags other than those of KILN.
goal() {
    run --separate-stderr env -u MAKEFLAGS -u PREFIX -u DESTDIR make -s -C "$SOURCE" MAKE=true \
        BUILD="$(realpath --relative-to "$SOURCE" "${KILN%/*}")" "$@"
}

makes() {
    goal "$@"
    ((status == 0)) || complain "make $*: $stderr"
}

# listing FOLDER: the files' modes and names, without the modules, which not every build has.
listing() {
    find "$1" -type f ! -name '*.so' -printf '%m %P\n' | LC_ALL=C sort -k 2
}

@test "install fills DESTDIR, and uninstall takes away only what it put there" {
    umask 077
    makes install DESTDIR="$PWD/l'été à deux"
    diff - <(listing "l'été à deux") <<'FILES'
755 usr/local/bin/kiln
644 usr/local/include/kiln.h
644 usr/local/share/bash-completion/completions/kiln
644 usr/local/share/fish/vendor_completions.d/kiln.fish
644 usr/local/share/man/man1/kiln.1
644 usr/local/share/pkgconfig/kiln.pc
644 usr/local/share/zsh/site-functions/_kiln
FILES
    [[ -z $(find "l'été à deux" -type d ! -perm 755) ]]
    grep -x prefix=/usr/local "l'été à deux/usr/local/share/pkgconfig/kiln.pc"
    touch "l'été à deux/usr/local/bin/other"
    makes uninstall DESTDIR="$PWD/l'été à deux"
    [[ $(find "l'été à deux" -type f -o -name kiln) == */bin/other ]]
}

@test "an installed kiln finds its modules, also through a link and after a move" {
    [[ -f ${KILN%/*}/kiln-mpi.so ]] || skip "kiln was built without MPI"
    makes install PREFIX="$PWD/première place"
    mv "première place" "deuxième place"
    ln -s "deuxième place/bin/kiln" link
    KILN=./link succeeds doctor --json
    holds 'any(.libraries[]; .library == "kiln-mpi.so" and .found)'
}

@test "installing a build without a module removes the module of an earlier one" {
    mkdir -p place/lib/kiln
    touch place/lib/kiln/kiln-mpi.so
    makes install PREFIX="$PWD/place" HAS_MPI=
    [[ $output == *"left out: several ranks"* && ! -e place/lib/kiln/kiln-mpi.so ]]
    experiment classification
    KILN=place/bin/kiln exits 2 train classification.yaml --nproc 2
    says "../lib/kiln" "install Open MPI"
}

@test "pkg-config's flags build a plugin, under a prefix with spaces and accents" {
    # shellcheck disable=SC2088 # as zsh and dash pass it on
    HOME=$PWD makes install PREFIX='~/mes modèles #1/'
    export PKG_CONFIG_PATH="$PWD/mes modèles #1/share/pkgconfig"
    [[ "kiln $(pkg-config --modversion kiln)" == "$(kiln --version)" ]]
    cp "$SOURCE/examples/plugins/charbonnier.c" .
    eval "cc -shared -fPIC -fvisibility=hidden charbonnier.c -o mine.so $(pkg-config --cflags --libs kiln)"
    succeeds help charbonnier plugins=mine.so
}

@test "a PREFIX that is relative, or that cannot be written, is refused with what to do" {
    goal install DESTDIR="$PWD/" PREFIX=here
    [[ $status -ne 0 && ! -e here ]]
    says "PREFIX=here is not an absolute path"
    touch file
    goal install PREFIX="$PWD/file"
    ((status != 0))
    says "cannot change $PWD/file/bin/kiln" "sudo"
}

@test "the man page has every word of every command's help, and groff finds no fault in it" {
    kiln help --man >kiln.1
    run --separate-stderr groff -man -ww -Tutf8 -P-cbou kiln.1
    [[ $status -eq 0 && -z $stderr ]] || complain "$stderr"
    words() { tr -d '`' | grep -o '[^ ]*' | sort -u; }
    for command in $(kiln --help | sed -n '/^`/q; s/^  \([a-z]*\) .*/\1/p'); do
        kiln "$command" --help | sed '1s/.*://; s/^usage://; /^options:$/d; /-h, --help/d'
    done | words >expected
    grep -x -e --nproc expected
    diff /dev/null <(words <<<"$output" | comm -23 expected -)
    [[ $output == *"batch_size (int"* ]]
}

@test "the man page names each variable of kiln's that users may set" {
    kiln help --man >kiln.1
    names=$(grep -rhoE 'getenv\("KILN_\w+' "$SOURCE"/{core,cli,backends} | cut -d '"' -f 2 | grep -v _PASSES)
    for name in ${names:?}; do
        grep -qF "$name" kiln.1 || complain "cli/manual.c lacks $name"
    done
}

@test "dist packs the last commit, with the same bytes whatever the clone, the umask and the files' times" {
    [[ -e $SOURCE/.git ]] || skip "this is no git clone"
    for mask in 022 077; do
        umask "$mask"
        git clone --quiet --shared "$SOURCE" "clone $mask"
        echo "$mask" >>"clone $mask/README.md"
        SOURCE="$PWD/clone $mask" makes dist BUILD=packed
        says "not committed are left out"
    done
    name=$(kiln --version | tr ' ' -)
    cmp clone\ {022,077}/packed/"$name.tar.gz"
    tar -xf "clone 022/packed/$name.tar.gz"
    git -C "$SOURCE" show HEAD:README.md | cmp - "$name/README.md"
    SOURCE=$PWD/$name goal dist BUILD=packed
    says "no git clone"
}
