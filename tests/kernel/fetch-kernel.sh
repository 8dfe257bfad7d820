#!/usr/bin/env bash
# Unpacks the oldest and the newest of Debian's armhf kernels into the cache, and prints the folder:
#   oldest/, newest/     vmlinuz and modules/ for the guest, and build/ for compiling modules
#   userland/            busybox, systemd, udev and their libraries
#   omap_remoteproc/     the source of TI's driver, which Debian's kernels are built without
set -euo pipefail
# shellcheck source=deploy/cross/packages.sh
source "$(dirname "$0")/../../deploy/cross/packages.sh"

modules=(rpmsg_core rpmsg_ns rpmsg_char rpmsg_ctrl virtio_rpmsg_bus
    virtio_mmio virtio_console failover net_failover virtio_net)
programs=(busybox-static systemd udev)
driver_files=(omap_remoteproc.c omap_remoteproc.h remoteproc_internal.h)
kernel=$cache/kernel-armhf
recipe="two $(cat /etc/debian_version) ${modules[*]} ${programs[*]} ${driver_files[*]}"

# dependency PACKAGE PATTERN: the one that matches, in the package's newest version.
dependency() {
    armhf_apt apt-cache depends "$1" | awk -v pattern="$2" '/Depends:/ && $2 ~ pattern {print $2}'
}

# unpack_kernel NAME IMAGE-PACKAGE
unpack_kernel() {
    local out=out/$1 image=$2 headers=${2/image/headers} patterns=("${modules[@]/#/*/}") common kbuild
    common=$(dependency "$headers" -common$)
    kbuild=$(dependency "$headers" ^linux-kbuild-)
    if [[ ! -d /usr/lib/$kbuild ]]; then
        echo "The kernel's build tools are missing; run: apt-get install $kbuild"
        exit 1
    fi
    armhf_download debs "$image" "$headers" "$common"
    unpack_deb debs/"$image"_*.deb "$image" --wildcards '*/vmlinuz-*' "${patterns[@]/%/.ko*}"
    mkdir -p "$out/modules" "$out/usr/lib"
    find "$image" -name 'vmlinuz-*' -exec mv {} "$out/vmlinuz" \;
    find "$image" -name '*.ko*' -exec mv {} "$out/modules" \;

    # The headers expect to be in /usr/src, beside the host's build tools.
    unpack_deb debs/"$headers"_*.deb "$out"
    unpack_deb debs/"$common"_*.deb "$out"
    sed -i "s|/usr/src/|$kernel/$1/usr/src/|" "$out/usr/src/$headers/Makefile"
    ln -s "/usr/lib/$kbuild" "$out/usr/lib/"
    ln -s "usr/src/$headers" "$out/build"
}

unpack_userland() {
    local libraries deb
    libraries=$(armhf_closure "${programs[@]}" | grep ^lib)
    # shellcheck disable=SC2086 # one argument for each package
    armhf_download userland "${programs[@]}" $libraries
    for deb in userland/*.deb; do
        unpack_deb "$deb" out/userland --exclude=./usr/share --exclude=gconv
    done
}

# Stops reading the archive, which is 1.3 GB inside, after the last file wanted.
unpack_driver() {
    mkdir out/omap_remoteproc
    tar -x -C out/omap_remoteproc --no-same-owner --strip-components=3 --occurrence \
        "${driver_files[@]/#/$source/drivers/remoteproc/}" \
        < <(dpkg-deb --fsys-tarfile debs/"$source"_*.deb 2>/dev/null |
            tar -xO "./usr/src/$source.tar.xz" 2>/dev/null | xz -dc -T0 2>/dev/null)
}

fetch_kernel() (
    armhf_update
    newest=$(dependency linux-image-armmp ^linux-image-)
    oldest=$(armhf_apt apt-cache pkgnames "${newest%-*-armmp}-" | grep -E -- '-[0-9]+-armmp$' |
        sort -V | sed -n 1p)
    source=$(dependency linux-source ^linux-source-)
    rm -rf "$kernel.new"
    mkdir -p "$kernel.new/out"
    cd "$kernel.new"
    unpack_kernel oldest "$oldest"
    unpack_kernel newest "$newest"
    unpack_userland
    armhf_download debs "$source"
    unpack_driver
    echo "$recipe" >out/.recipe
    rm -rf "$kernel"
    mv out "$kernel"
    rm -rf "$kernel.new"
)

lock_cache
if [[ ! -f $kernel/.recipe || $(<"$kernel/.recipe") != "$recipe" ]]; then
    echo "Unpacking Debian's armhf kernels into $kernel" >&2
    fetch_kernel >&2
fi
echo "$kernel"
