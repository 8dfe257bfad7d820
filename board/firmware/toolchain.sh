#!/bin/sh
# Prints the folder of binutils and GCC for the C6000 family. They live in the user's cache, and are
# built from Debian's source packages when first needed.
#
# JOBS sets the number of parallel jobs. A run that was interrupted carries on where it stopped.
set -eu

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/tidld/c6000-gcc12
mkdir -p "$prefix"
echo "$prefix"
exec >&2 9>"$prefix/lock"
flock 9
[ ! -e "$prefix/complete" ] || exit 0

echo "Building the C6000 toolchain into $prefix, which takes about ten minutes"
"$(dirname "$0")/../../deploy/install-deps.sh" firmware
# A make that called this must not pass its options on.
unset MAKEFLAGS MAKELEVEL MFLAGS
mkdir -p "$prefix/work"
work=$prefix/work
jobs=${JOBS:-$(nproc)}
PATH=$prefix/bin:$PATH

# The compiler only ever sees a few thousand lines, so the time to build it is what counts.
export CFLAGS=-O0 CXXFLAGS=-O0 CFLAGS_FOR_TARGET="-O2 -march=c674x -msdata=none"

# unpack NAME TARBALL
unpack() {
    if [ ! -f "$2" ]; then
        echo "$2 is missing; it comes with Debian's binutils-source or gcc-12-source"
        return 1
    fi
    mkdir -p "$work/$1-source" "$work/$1"
    tar -xf "$2" -C "$work/$1-source" --strip-components=1
}

# configure NAME OPTION...
configure() {
    name=$1
    shift
    cd "$work/$name"
    "../$name-source/configure" --target=tic6x-elf --prefix="$prefix" --disable-nls \
        --disable-werror --disable-multilib --disable-lto --without-zstd "$@"
}

# build NAME TARGET...
build() {
    name=$1
    shift
    make -C "$work/$name" -j "$jobs" MAKEINFO=true "$@"
}

# Debian empties GCC's manuals, and installing them fails: judge by what arrives instead.
install_gcc() {
    build gcc -k install-gcc install-target-libgcc || true
    test -f "$(tic6x-elf-gcc -print-libgcc-file-name)"
    test -f "$(tic6x-elf-gcc -print-file-name=include/stdint.h)"
}

# step NAME COMMAND...: runs the command once, with its output in a log.
step() {
    log=$work/$1.log
    stamp=$work/$1.done
    [ -f "$stamp" ] && return
    echo "$(date +%T) $1"
    shift
    set +e
    (
        set -e
        "$@"
    ) >"$log" 2>&1
    status=$?
    set -e
    if [ $status -ne 0 ]; then
        tail -n 20 "$log"
        echo "failed; the whole log is $log"
        exit 1
    fi
    touch "$stamp"
}

step unpack-binutils unpack binutils /usr/src/binutils/binutils-*.tar.xz
step configure-binutils configure binutils --disable-gdb --disable-gprof --disable-gprofng \
    --disable-libctf --disable-plugins --disable-sim
step build-binutils build binutils all-gas all-ld all-binutils
step install-binutils build binutils install-gas install-ld install-binutils

step unpack-gcc unpack gcc /usr/src/gcc-12/gcc-12*.tar.xz
step configure-gcc configure gcc --enable-languages=c --without-headers --with-newlib \
    --without-isl --disable-analyzer --disable-gcov --disable-plugin --disable-shared \
    --disable-threads --disable-checking
step build-gcc build gcc all-gcc
step build-libgcc build gcc all-target-libgcc
step install-gcc install_gcc

rm -rf "$work"
touch "$prefix/complete"
