#!/usr/bin/env bash
# Makes a sysroot of Debian's armhf libraries for armhf.cmake, and prints its path.
# It is made again when the list below or the host's release changes; delete it to force that.
set -euo pipefail
# shellcheck source=deploy/cross/packages.sh
source "$(dirname "$0")/packages.sh"

wanted=(libc6-dev libgcc-s1 libuv1-dev libnanomsg-dev libmsgpack-dev libjpeg-dev
    libcmocka-dev libjansson-dev libmodpbase64-dev libsodium-dev libpng-dev libprotobuf-c-dev
    libmicrohttpd-dev zlib1g-dev libunistring-dev libyuv-dev libtiff-dev libwebp-dev libstb-dev)
sysroot=$cache/sysroot-armhf
recipe="$(cat /etc/debian_version) ${wanted[*]}"

# A link such as libm.so -> /lib/... would lead out of the sysroot.
make_links_relative() {
    local link
    find "$1" -type l -lname '/*' | while read -r link; do
        ln -sfnr "$1$(readlink "$link")" "$link"
    done
}

make_sysroot() {
    local work=$sysroot.new packages deb
    rm -rf "$work"
    armhf_update
    # Programs that the libraries' packages depend on are of no use in a sysroot.
    packages=$(armhf_closure "${wanted[@]}" | grep -E '^z?lib|-dev$')
    # shellcheck disable=SC2086 # one argument for each package
    armhf_download "$work/debs" $packages
    for deb in "$work"/debs/*.deb; do
        unpack_deb "$deb" "$work/root" --exclude=./etc --exclude=./usr/share/{doc,man,locale,info}
    done
    # Releases with a merged /usr ship nothing in /lib, where the loader is looked for.
    [[ -e $work/root/lib ]] || ln -s usr/lib "$work/root/lib"
    make_links_relative "$work/root"
    echo "$recipe" >"$work/root/.recipe"
    rm -rf "$sysroot"
    mv "$work/root" "$sysroot"
    rm -rf "$work"
}

lock_cache
if [[ ! -f $sysroot/.recipe || $(<"$sysroot/.recipe") != "$recipe" ]]; then
    echo "Making $sysroot from Debian's packages" >&2
    make_sysroot >&2
fi
echo "$sysroot"
