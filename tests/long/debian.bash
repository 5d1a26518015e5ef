# Minimal Debian systems, each a folder in DEBIAN_SYSTEMS. They need root.

# debian_bootstrap: the system "base", of which the others are copies.
debian_bootstrap() {
    local base=${DEBIAN_SYSTEMS:?}/base
    [[ ! -d $base ]] || return 0
    rm -rf "$base.partial"
    mkdir -p "$base.partial"
    unshare --mount --pid --fork --kill-child debootstrap --variant=minbase \
        "${DEBIAN_SUITE:-bookworm}" "$base.partial" "${DEBIAN_MIRROR:-http://deb.debian.org/debian}"
    printf '127.0.0.1 localhost %s\n' "$(uname -n)" >"$base.partial/etc/hosts"
    # Nothing here needs to outlive a power cut, and dpkg spends most of its time on that.
    echo force-unsafe-io >"$base.partial/etc/dpkg/dpkg.cfg.d/unsafe-io"
    mv "$base.partial" "$base"
}

# debian_copy SYSTEM [ORIGINAL]: a fresh one, unless an original is named.
debian_copy() {
    rm -rf "${DEBIAN_SYSTEMS:?}/${1:?}"
    cp -a "$DEBIAN_SYSTEMS/${2:-base}" "$DEBIAN_SYSTEMS/$1"
}

# inside SYSTEM COMMAND...: as root. Its mounts and processes are in namespaces that end with it, so
# a system's folder is always safe to delete.
inside() {
    # shellcheck disable=SC2016 # the inner shell expands these
    unshare --mount --pid --fork --kill-child sh -ec '
        mount --bind "$0" "$0"
        mount -t proc proc "$0/proc"
        mount -t sysfs -o ro sysfs "$0/sys"
        mount -t tmpfs tmpfs "$0/dev/shm"
        mount -t devpts -o ptmxmode=666 devpts "$0/dev/pts"
        chroot "$0" "$@"
        exit' "$DEBIAN_SYSTEMS/$1" \
        env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive \
        ${http_proxy:+"http_proxy=$http_proxy"} "${@:2}" </dev/null 3>&-
}

# debian_install SYSTEM ARGUMENT...: of apt-get install.
debian_install() {
    inside "$1" apt-get update -qq
    inside "$1" apt-get install -qq -y "${@:2}"
}

# debian_with_clone SYSTEM: git, make, and a clone of this repository's last commit in /root/kiln.
# Tests that name the same system share its build.
debian_with_clone() {
    [[ ! -d $DEBIAN_SYSTEMS/$1/root/kiln ]] || return 0
    debian_copy "$1"
    debian_install "$1" --no-install-recommends git make
    git clone --quiet --bare --depth 1 "file://$(git -C "${BASH_SOURCE[0]%/*}" rev-parse --show-toplevel)" \
        "$DEBIAN_SYSTEMS/$1/srv/kiln.git"
    inside "$1" git clone --quiet file:///srv/kiln.git /root/kiln
}
