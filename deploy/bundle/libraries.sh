#!/usr/bin/env bash
# Prepares in the cache what the archive is linked with, and prints the folder:
#   link         a linker for glibc 2.28 that takes every other library statically
#   lib/         those libraries
#   licences/    theirs, for the archive
set -euo pipefail
# shellcheck source=deploy/cross/packages.sh
source "$(dirname "$0")/../cross/packages.sh"

# Zig's linker driver knows the symbols of every glibc, which no package of Debian's does.
zig_release=0.15.2
target=(-target arm-linux-gnueabihf.2.28 -mcpu=cortex_a15)
# Debian's static builds of these serve, as ARCHIVE:PACKAGE. Four others are built below.
from_debian=(uv_a:libuv1 msgpackc:libmsgpackc2 jansson:libjansson4 sodium:libsodium23
    jpeg:libjpeg62-turbo png16:libpng16-16 z:zlib1g
    protobuf-c:libprotobuf-c1 unistring:libunistring2 webp:libwebp7 webpdemux:libwebpdemux2
    stb:libstb0 tiff:libtiff6 lzma:liblzma5 zstd:libzstd1 deflate:libdeflate0)

toolchain=$(realpath "$(dirname "$0")/../cross/armhf.cmake")
sysroot=$("$(dirname "$0")/../cross/sysroot.sh")
out=$cache/bundle-armhf
recipe=$(cat "$0" "$sysroot/.recipe" | sha256sum)

zig() {
    ZIG_GLOBAL_CACHE_DIR=$cache/zig/cache "$cache/zig/$zig_release/ziglang/zig" "$@"
}

fetch_zig() {
    [[ ! -d $cache/zig/$zig_release ]] || return 0
    python3 -m venv pip
    pip/bin/pip install --quiet --disable-pip-version-check --no-compile --target zig "ziglang==$zig_release"
    mkdir -p "$cache/zig"
    mv zig "$cache/zig/$zig_release"
}

take_from_debian() {
    local entry archive
    armhf_download debs "${from_debian[@]#*:}"
    for entry in "${from_debian[@]}"; do
        archive=${entry%:*}
        cp "$sysroot/usr/lib/arm-linux-gnueabihf/lib$archive.a" "$out/lib/lib${archive%_a}.a"
        unpack_deb debs/"${entry#*:}"_*.deb docs ./usr/share/doc
        cp "docs/usr/share/doc/${entry#*:}/copyright" "$out/licences/${entry#*:}"
    done
}

# Two rare codecs go: LERC needs the C++ library, and JBIG is under the GPL. libtiff then refuses
# such files.
trim_tiff() {
    echo 'int TIFFInitLERC(void) { return 0; } int TIFFInitJBIG(void) { return 0; }' |
        zig cc "${target[@]}" -fPIC -O2 -c -x c - -o no_codecs.o
    # shellcheck disable=SC2046 # one argument for each member
    zig ar d "$out/lib/libtiff.a" $(zig ar t "$out/lib/libtiff.a" | grep -E 'lerc|jbig')
    zig ar rs "$out/lib/libtiff.a" no_codecs.o
}

# Zig knows all of glibc's libraries but this one, which nanomsg uses for DNS. It is only linked
# against: at run time the image's own is loaded.
declare_libanl() {
    echo 'GLIBC_2.4 { getaddrinfo_a; gai_cancel; gai_error; };' >anl.map
    printf 'void %s(void) {}\n' getaddrinfo_a gai_cancel gai_error |
        zig cc "${target[@]}" -shared -O2 -Wl,-soname,libanl.so.1,--version-script=anl.map -x c - -o "$out/lib/libanl.so"
}

# Debian has no static one.
build_nanomsg() {
    cmake -B build -G Ninja --toolchain "$toolchain" -DTIDLD_SYSROOT="$sysroot" -DCMAKE_BUILD_TYPE=Release \
        -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DNN_STATIC_LIB=ON -DNN_{TESTS,TOOLS,ENABLE_DOC}=OFF &&
        ninja -C build && cp build/libnanomsg.a "$out/lib"
}

# Nor of this, which is libmodpbase64. A program for this machine prints its tables.
build_stringencoders() {
    cd src && : >config.h && gcc modp_b64_gen.c arraytoc.c -o tables && ./tables >modp_b64_data.h &&
        arm-linux-gnueabihf-gcc --sysroot="$sysroot" -mcpu=cortex-a15 -O2 -fPIC -fno-strict-aliasing -c modp_b64.c &&
        zig ar rcs "$out/lib/libmodpbase64.a" modp_b64.o
}

# Debian's needs GnuTLS, which the daemon does not use.
build_libmicrohttpd() {
    ./configure --host=arm-linux-gnueabihf --with-pic CFLAGS="-O2 -mcpu=cortex-a15 --sysroot=$sysroot" \
        --disable-{shared,https,doc,examples,curl,dauth,bauth,maintainer-mode,dependency-tracking} &&
        make -j"$(nproc)" -C src/microhttpd libmicrohttpd.la &&
        cp src/microhttpd/.libs/libmicrohttpd.a "$out/lib"
}

# Debian's has no NEON, as not every armhf machine does.
build_libyuv() {
    local source
    for source in source/*.cc; do
        zig cc "${target[@]}" -O2 -g0 -DNDEBUG -fPIC -fno-exceptions -ffunction-sections -Iinclude \
            -c "$source" -o "${source%.cc}.o" || return
    done
    zig ar rcs "$out/lib/libyuv.a" source/*.o
}

build_from_source() {
    mkdir "$1"
    (cd "$1" && debian_source "$1")
    cp "$1"/*/debian/copyright "$out/licences/$1"
    (cd "$1"/*/ && "build_$1") >"$1.log" 2>&1 && return
    tail -n 30 "$1.log"
    return 1
}

write_linker() {
    cat >"$out/link" <<END
#!/bin/sh
ZIG_GLOBAL_CACHE_DIR='$cache/zig/cache' exec '$cache/zig/$zig_release/ziglang/zig' cc ${target[*]} -O2 -s \\
    -Wl,--gc-sections,--as-needed,-z,defs -L'$out/lib' "\$@" -ljpeg -lwebp -llzma -lzstd -ldeflate -lz -lanl
END
    chmod +x "$out/link"
}

prepare() (
    rm -rf "$out"
    mkdir -p "$out"/{lib,licences,work}
    cd "$out/work"
    armhf_update
    debian_update_sources
    fetch_zig
    take_from_debian
    trim_tiff
    declare_libanl
    for name in nanomsg stringencoders libmicrohttpd libyuv; do
        build_from_source $name
    done
    write_linker
    rm -rf "$out/work"
    echo "$recipe" >"$out/.recipe"
)

lock_cache
if [[ ! -f $out/.recipe || $(<"$out/.recipe") != "$recipe" ]]; then
    echo "Preparing the archive's libraries in $out" >&2
    prepare >&2
fi
echo "$out"
