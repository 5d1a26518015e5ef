#!/bin/sh
# Makes sure that the packages which the named make goals need are installed.
#
# On Debian and Ubuntu it installs the missing ones, and asks first if there is a terminal.
# Elsewhere it lists them and fails. With --list before the goals, it only prints them.
set -eu

# Prints the Debian package if the probe that follows it fails.
need() {
    package=$1
    shift
    "$@" >/dev/null 2>&1 || echo "$package"
}

has_header() {
    echo "#include <$1>" | ${CC:-cc} -E -
}

has_venv() {
    python3 -c 'import ensurepip, venv'
}

has_chromium() {
    command -v chromium || command -v chromium-browser
}

has_libfuzzer() {
    echo 'int LLVMFuzzerTestOneInput(const char *data, long size) { return 0; }' |
        clang -fsanitize=fuzzer,address,undefined -x c - -o /dev/null
}

can_make_peer_env() {
    [ -d "${PEER_ENV:-}" ] || command -v micromamba || has_venv
}

# A download that failed leaves the folder with some of the four files, or none.
has_fashion_mnist() {
    for file in train-images-idx3 train-labels-idx1 t10k-images-idx3 t10k-labels-idx1; do
        [ -f "$1/$file-ubyte.gz" ] || [ -f "$1/$file-ubyte" ] || return
    done
}

# kiln downloads the data where there is no package of it.
can_find_fashion_mnist() {
    [ -d /usr/share/datasets/fashion-mnist ] || ! command -v apt-get ||
        has_fashion_mnist "${KILN_DATA:-${HOME:-}/.cache/kiln}/fashion_mnist"
}

# Debian's packages of servers also start them for the whole machine, so conda-forge's come first.
can_serve() {
    [ -d "${SERVICES_ENV:-}" ] || command -v micromamba || [ -x "/usr/sbin/$1" ]
}

missing_for() {
    case $1 in
    build)
        need make command -v make
        # shellcheck disable=SC2086 # CC may hold arguments
        need gcc ${CC:-cc} --version
        need libc6-dev has_header stdio.h
        need pkg-config command -v pkg-config
        missing_for libraries
        need protobuf-c-compiler command -v protoc-c
        need libonnx-dev test -f "${ONNX_PROTO:-/usr/include/onnx/onnx.proto}"
        ;;
    libraries)
        need libyaml-dev pkg-config yaml-0.1
        need libjansson-dev pkg-config jansson
        need libzip-dev pkg-config libzip
        need zlib1g-dev pkg-config zlib
        need nettle-dev pkg-config nettle
        need libcurl4-openssl-dev pkg-config libcurl
        need libzmq3-dev pkg-config libzmq
        need libopenblas-dev pkg-config openblas
        need libjpeg-dev pkg-config libjpeg
        need libpng-dev pkg-config libpng
        need libwebp-dev pkg-config libwebpdemux
        need libexif-dev pkg-config libexif
        need libpcre2-dev pkg-config libpcre2-8
        need libutf8proc-dev pkg-config libutf8proc
        need libzstd-dev pkg-config libzstd
        need libsnappy-dev pkg-config snappy
        need libexpat1-dev pkg-config expat
        need libprotobuf-c-dev pkg-config libprotobuf-c
        ;;
    test-libraries)
        need check pkg-config check
        ;;
    demo)
        need dataset-fashion-mnist can_find_fashion_mnist
        ;;
    deb)
        need dpkg-dev command -v dpkg-shlibdeps
        need libopenmpi-dev pkg-config ompi-c
        ;;
    test)
        missing_for test-libraries
        need bats command -v bats
        need g++ command -v g++ # for the stand-in of NVRTC
        need libopenmpi-dev pkg-config ompi-c
        need openmpi-bin command -v mpirun
        need procps command -v pgrep
        need jq command -v jq
        need unzip command -v unzip
        need zip command -v zip
        need zstd command -v zstd
        need zsh command -v zsh
        need fish command -v fish
        need groff-base command -v groff
        need bsdutils command -v script
        need time test -x /usr/bin/time
        ;;
    test-services)
        missing_for test
        need curl command -v curl
        need openssl command -v openssl
        need procps command -v pgrep
        need libnss-wrapper pkg-config nss_wrapper
        need nginx-light can_serve nginx
        need openssh-server can_serve sshd
        ;;
    test-arm)
        missing_for test
        need gcc-aarch64-linux-gnu command -v aarch64-linux-gnu-gcc
        need qemu-user command -v qemu-aarch64
        ;;
    test-long)
        missing_for test-arm
        missing_for test-quality
        missing_for test-ranks
        missing_for test-install
        ;;
    test-install)
        need bats command -v bats
        need git command -v git
        need debootstrap test -x /usr/sbin/debootstrap
        need debian-archive-keyring test -f /usr/share/keyrings/debian-archive-keyring.gpg
        need lintian command -v lintian
        ;;
    test-ranks)
        missing_for test
        need iproute2 command -v ip
        need slurm-wlm test -x /usr/sbin/slurmctld
        need libpmix-dev pkg-config pmix
        ;;
    test-quality)
        missing_for test
        missing_for test-peers
        missing_for demo
        need valgrind command -v valgrind
        need libonnx-testdata test -d /usr/share/libonnx-testdata
        ;;
    test-peers)
        need python3-venv can_make_peer_env
        need chromium has_chromium
        need graphviz command -v dot
        ;;
    bench)
        missing_for test-peers
        need time test -x /usr/bin/time
        need g++ command -v g++ # for torch.compile
        ;;
    fuzz)
        missing_for test-libraries
        need clang command -v clang
        need libclang-rt-dev has_libfuzzer
        need python3-venv can_make_peer_env # writes the seeds
        ;;
    format)
        need clang-format command -v clang-format
        need python3-venv has_venv
        ;;
    lint)
        missing_for test
        missing_for format
        need gcc command -v gcc
        need clang command -v clang
        need clang-tidy command -v clang-tidy
        need shellcheck command -v shellcheck
        ;;
    *)
        echo "error: no list of packages for the goal $1" >&2
        exit 2
        ;;
    esac
}

all_missing() {
    found=
    for goal; do
        found="$found $(missing_for "$goal")" || exit
    done
    # shellcheck disable=SC2086 # a word for each package
    printf '%s\n' $found | sort -u | paste -s -d ' ' -
}

give_up() {
    printf 'error: %s\n' "$1" >&2
    exit 1
}

if [ "${1:-}" = --list ]; then
    shift
    all_missing "$@"
    exit
fi

missing=$(all_missing "$@")
[ -n "$missing" ] || exit 0

command -v apt-get >/dev/null ||
    give_up "install these packages, which have their Debian names here, and run make again:
  $missing"

echo "kiln needs these packages: $missing" >&2
by_hand="as root, run: apt-get install --no-install-recommends $missing"
sudo="sudo -n" # with no terminal, nobody could type a password
# Make gives a parallel job no standard input, so the answer comes from the terminal itself.
if { [ -t 0 ] || [ -t 2 ]; } && (: </dev/tty) 2>/dev/null; then
    printf 'Install them with apt-get? [Y/n] ' >/dev/tty
    read -r answer </dev/tty || answer=no
    case $answer in
    "" | [Yy]*) sudo=sudo ;;
    *) give_up "nothing was installed; $by_hand" ;;
    esac
fi
if [ "$(id -u)" = 0 ]; then
    sudo=
elif ! command -v sudo >/dev/null; then
    give_up "there is no sudo; $by_hand"
fi

# One broken source among the user's fails the update, but need not stop the installation.
$sudo apt-get update -qq || true
# A cross compiler conflicts with gcc-multilib, and removing that is for the user to decide.
# shellcheck disable=SC2086 # a word for each package
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-remove \
    --no-install-recommends $missing </dev/null || give_up "the installation failed; $by_hand"

missing=$(all_missing "$@")
[ -z "$missing" ] || give_up "installed, but still not found: $missing"
