#!/bin/sh
# Unpacks the arm64 builds of the libraries that require.sh names: arm_sysroot.sh FOLDER
#
# apt-get runs on lists and a cache of its own, so this needs no root, and the system gains no
# architecture and no package.
set -eu
mkdir -p "$1"
root=$(cd "$1" && pwd)
libraries=$root/usr/lib/aarch64-linux-gnu

missing() {
    PKG_CONFIG_PATH='' PKG_CONFIG_LIBDIR=$libraries/pkgconfig:$root/usr/share/pkgconfig \
        sh "$(dirname "$0")/require.sh" --list libraries test-libraries
}

give_up() {
    printf 'error: %s\n' "$1" >&2
    exit 1
}

packages=$(missing)
[ -n "$packages" ] || exit 0
command -v apt-get >/dev/null ||
    give_up "set ARM_SYSROOT to a folder with the arm64 builds of these Debian packages: $packages"
echo "unpacking arm64 libraries into $root" >&2

apt=$(mktemp -d)
trap 'rm -rf "$apt"' EXIT
trap 'exit 1' HUP INT TERM
mkdir -p "$apt/lists/partial" "$apt/archives/partial"
touch "$apt/status"
cat >"$apt/config" <<END
#clear APT::Architectures;
#clear APT::Update;
APT { Architecture "arm64"; Architectures "arm64"; Sandbox::User "$(id -un)"; };
Dir { State "$apt"; State::status "$apt/status"; Cache "$apt"; };
Acquire::Languages "none";
Debug::NoLocking "true";
END

# Ubuntu keeps its arm64 packages on another server.
# shellcheck source=/dev/null
ubuntu=$(. /etc/os-release && echo "${UBUNTU_CODENAME:-}")
if [ -n "$ubuntu" ]; then
    for suite in "$ubuntu" "$ubuntu-updates"; do
        echo "deb [signed-by=/usr/share/keyrings/ubuntu-archive-keyring.gpg]" \
            "http://ports.ubuntu.com/ubuntu-ports $suite main universe"
    done >"$apt/sources.list"
    echo "Dir::Etc { SourceList \"$apt/sources.list\"; SourceParts \"-\"; };" >>"$apt/config"
fi

# A source that has no arm64 packages fails the update, but need not stop the download.
apt-get -c "$apt/config" update -qq || true
# shellcheck disable=SC2086 # a word for each package
apt-get -c "$apt/config" install -qq -y --download-only --no-install-recommends \
    libc6-dev $packages || give_up "cannot download the arm64 builds of $packages"

mkdir -p "$libraries"
[ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
for package in "$apt"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root"
done
# Absolute links would lead out of the folder.
find "$root" -type l -lname '/*' ! -lname "$root/*" | while read -r link; do
    ln -sfnr "$root$(readlink "$link")" "$link"
done
# Installing OpenBLAS would make these links.
for file in libopenblas.so.0 pkgconfig/openblas.pc; do
    ln -sfr "$libraries/openblas-pthread/$file" "$libraries/$file"
done

packages=$(missing)
[ -z "$packages" ] || give_up "unpacked, but still not found in $root: $packages"
