#!/bin/sh
# Makes a package for the Debian or Ubuntu release that it runs on, in FOLDER:
#
#   deb.sh VERSION FOLDER PROGRAM [MODULE...]
set -eu
umask 022
version=$1
folder=$2
shift 2

# A source archive's files have the time of its commit.
: "${SOURCE_DATE_EPOCH:=$(if [ -e .git ]; then git log -1 --format=%ct; else stat -c %Y Makefile; fi)}"
export SOURCE_DATE_EPOCH
maintainer="${DEBFULLNAME:-The kiln authors} <${DEBEMAIL:-nobody@kiln.invalid}>"

# dpkg's tools look for debian/ in the working folder.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
root=$work/debian/kiln
doc=$root/usr/share/doc/kiln

DESTDIR=$root PREFIX=/usr sh packaging/install.sh install "$@"
mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
find "$root/usr/bin" "$root/usr/lib" -type f -exec \
    strip --strip-unneeded --remove-section=.comment --remove-section=.note {} +
gzip -9n "$root/usr/share/man/man1/kiln.1"

mkdir -p "$doc" "$root/DEBIAN"
cp -R --no-preserve=mode README.md docs examples "$doc"
cp --no-preserve=mode LICENSE "$doc/copyright"
cat >"$work/debian/changelog" <<END
kiln ($version) unstable; urgency=medium

  * Built from the source of kiln $version.

 -- $maintainer  $(date -u -R -d "@$SOURCE_DATE_EPOCH")
END
gzip -9n <"$work/debian/changelog" >"$doc/changelog.gz"
MAINTAINER=$maintainer perl -pe 's/\@MAINTAINER\@/$ENV{MAINTAINER}/' packaging/control >"$work/debian/control"

(
    cd "$work"
    # kiln runs without its modules. They call the program's functions, of which dpkg would warn.
    dpkg-shlibdeps --warnings=0 -dDepends "$root/usr/bin/kiln" -dSuggests "$root"/usr/lib/kiln/*.so
    dpkg-gencontrol -P"$root"
    cd "$root"
    find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums
)
package=$folder/kiln_${version}_$(dpkg --print-architecture).deb
dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
echo "$package"
