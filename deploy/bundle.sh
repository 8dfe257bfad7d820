#!/usr/bin/env bash
# Makes the armhf archive for stock images. Its programs need nothing but glibc 2.28.
#
#   deploy/bundle.sh FILE.tar.gz
#
# It runs on Debian 12, installs what is missing and builds in $TIDLD_ARM_BUILD, or build-armhf.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
if [[ $# != 1 || $1 != *.tar.gz ]]; then
    sed -n '2,/^set /s/^# \?//p' "$0" >&2
    exit 2
fi
archive=$(realpath "$1")
build=$(realpath -m "${TIDLD_ARM_BUILD:-$root/build-armhf}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
top=$work/tidld-armhf
files=$top/files

# relink TARGET FILE [OPTION...]: links a target's objects again, now with static libraries and
# against the old glibc. The objects and libraries are those of the build's own link command.
relink() {
    local target=$1 file=$2 word inputs=()
    shift 2
    for word in $(ninja -C "$build" -t commands -s "$target"); do
        case $word in
        *.o | *.a | -Wl,--version-script=*) inputs+=("$word") ;;
        /*/lib*.so) inputs+=("-l$(basename "${word##*/lib}" .so)") ;;
        -l*) inputs+=("$word") ;;
        esac
    done
    (cd "$build" && "$libraries/link" "${inputs[@]}" "$@" -o "$file")
}

stage_programs() {
    DESTDIR=$work/stage cmake --install "$build" --prefix /usr >/dev/null
    mkdir -p "$top/service"
    mv "$work/stage/usr" "$files"
    relink bin/tidld "$files/bin/tidld" -pie
    relink bin/tidlctl "$files/bin/tidlctl" -pie
    relink bin/tidld-ti-worker "$files/bin/tidld-ti-worker" -pie
    local library
    library=$(realpath "$files/lib/libtidld.so.1")
    relink "lib/${library##*/}" "$library" -shared -Wl,-soname,libtidld.so.1
    # The emulator is for PCs.
    find "$files" -name 'tidld-emu*' -delete
}

# These go outside the prefix, where the installer puts them.
stage_service() {
    mv "$files/lib/firmware" "$top/firmware"
    mv "$work/stage/etc/tidld/tidld.conf" "$files"/lib/{systemd/system,udev/rules.d}/* "$top/service"
    mv "$files/lib/sysusers.d/tidld.conf" "$top/service/tidld.sysusers"
    rm -r "$files"/lib/{systemd,udev,sysusers.d}
    cp "$root/deploy/bundle/tidld.init" "$top/service"
    cp "$root/deploy/bundle/install" "$top"
}

stage_demo_package() (
    cd "$files/share/tidld/demo"
    qemu-arm -cpu cortex-a15 -L "$sysroot" "$files/bin/tidlctl" import residual.onnx -o package \
        --preset unit --calibrate calibration --labels labels.txt >/dev/null
)

"$root/deploy/install-deps.sh" build arm
sysroot=$("$root/deploy/cross/sysroot.sh")
libraries=$("$root/deploy/bundle/libraries.sh")
cmake -S "$root" -B "$build" -G Ninja --toolchain "$root/deploy/cross/armhf.cmake" \
    --no-warn-unused-cli >/dev/null
ninja -C "$build" --quiet all firmware
stage_programs
stage_service
stage_demo_package
cp "$root/LICENSE" "$files/share/doc/tidld"
cp -r "$libraries/licences" "$files/share/doc/tidld"
tar -C "$work" --owner=0 --group=0 --mode=u+rw,go=u-w --sort=name -czf "$archive" tidld-armhf
echo "Made $1. On the board: tar xzf ${1##*/} && sudo tidld-armhf/install"
