#!/usr/bin/env bash
# Adds what Debian asks for to an installed tree, and prints the packages of its libraries.
#
#   finish.sh ROOT VERSION MAINTAINER
set -euo pipefail
here=$(dirname "$0")
root=$1 version=$2 maintainer=$3
doc=$root/usr/share/doc/tidld

# dpkg-shlibdeps cannot read a cross build. But the sysroot is of this machine's Debian release, and
# a library has the same package name and version on every architecture, so ask this machine's dpkg.
package_of() {
    # The host's own come first, since a cross compiler brings a libc too.
    local shlibs=(/var/lib/dpkg/info/*:"$(dpkg --print-architecture)".shlibs /var/lib/dpkg/info/*.shlibs)
    awk -v library="${1%.so.*}" -v major="${1##*.so.}" '
        $1 == library && $2 == major { $1 = $2 = ""; print substr($0, 3); found = 1; exit }
        END { exit !found }' "${shlibs[@]}" && return
    echo "No Debian package here has $1; run deploy/install-deps.sh build" >&2
    return 1
}

needed_libraries() {
    find "$root/usr" -type f \( -path '*/usr/bin/*' -o -name '*.so.*' \) -exec readelf -d {} + |
        sed -n 's/.*(NEEDED).*\[\(lib.*\)\]/\1/p' | sort -u
}

cp "$here/../../../LICENSE" "$doc/copyright"
install -D -m 644 "$here/lintian-overrides" "$root/usr/share/lintian/overrides/tidld"
cat >"$doc/changelog" <<END
tidld ($version) unstable; urgency=medium

  * Release $version. The repository's commits describe the changes.

 -- $maintainer  $(date -Ru -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
END
find "$root/usr/share/man" "$doc/changelog" -type f -exec gzip -9n {} +
chmod -R u+w,go=u-w "$root"

needed_libraries | while read -r library; do package_of "$library"; done | sort -u |
    paste -sd, | sed 's/,/, /g'
