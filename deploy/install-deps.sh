#!/usr/bin/env bash
# Installs the Debian 12 packages that are missing for each purpose: build, test, fuzz, lint, arm,
# avx512, firmware.
set -euo pipefail

packages_for() {
    case $1 in
    build)
        echo gcc libc6-dev cmake ninja-build pkg-config protobuf-c-compiler libprotobuf-c-dev \
            libuv1-dev libnanomsg-dev libmsgpack-dev libjansson-dev libmodpbase64-dev libsodium-dev \
            libjpeg62-turbo-dev libpng-dev libmicrohttpd-dev zlib1g-dev libunistring-dev \
            libyuv-dev libtiff-dev libwebp-dev libstb-dev
        ;;
    test)
        echo libcmocka-dev python3-venv ca-certificates git curl nanomsg-utils \
            haproxy graphviz dataset-fashion-mnist device-tree-compiler systemd groff-base \
            prometheus chromium libb64-0d libgstreamer-plugins-base1.0-dev gstreamer1.0-tools \
            gstreamer1.0-plugins-base gstreamer1.0-plugins-good
        ;;
    fuzz) echo clang libclang-rt-dev llvm libcmocka-dev ;;
    lint) echo libxnnpack-dev libpthreadpool-dev clang-format clang-tidy shellcheck ;;
    arm)
        echo gcc-arm-linux-gnueabihf libc6-dev-armhf-cross qemu-user qemu-system-arm \
            device-tree-compiler linux-kbuild-6.1 cpio make xz-utils dpkg-dev python3-venv
        ;;
    avx512) echo bochs bochs-term bochsbios vgabios libcmocka-dev ;;
    firmware)
        echo binutils-source gcc-12-source libgmp-dev libmpfr-dev libmpc-dev flex bison g++ make \
            xz-utils
        ;;
    *)
        echo "usage: $0 build|test|fuzz|lint|arm|avx512|firmware..." >&2
        exit 2
        ;;
    esac
}

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian. Install your system's equivalents of these, if they are missing:" >&2
    for purpose in "$@"; do packages_for "$purpose" >&2; done
    exit 0
fi

missing=()
for purpose in "${@:-}"; do
    wanted=$(packages_for "$purpose")
    for package in $wanted; do
        dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
done
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null

# Debian starts what it installs, and Prometheus would listen on every interface. Tests run their own.
for package in "${missing[@]}"; do
    if [[ $package =~ ^(prometheus|haproxy)$ && -d /run/systemd/system ]]; then
        "${as_root[@]}" systemctl disable --now --quiet "$package"
    fi
done
