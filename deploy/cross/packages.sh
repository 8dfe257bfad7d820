# shellcheck shell=bash
# Debian's armhf packages, fetched and unpacked without root and without changing the host's apt.
# Source this file. Everything is kept under $cache, which several checkouts may share.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/tidld

# Holds the cache until the calling shell exits.
lock_cache() {
    mkdir -p "$cache"
    exec 9>"$cache/lock"
    flock 9
}

# armhf_apt apt-get|apt-cache ARGUMENT...: the host's sources, seen from an empty armhf system.
armhf_apt() {
    local tool=$1
    shift
    "$tool" -qq -o APT::Architecture=armhf -o APT::Architectures::=armhf \
        -o Dir::State::Lists="$cache/apt/lists" -o Dir::State::status="$cache/apt/status" \
        -o Dir::Cache="$cache/apt" -o Dir::Cache::pkgcache=pkgcache.bin \
        -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true -o Acquire::Retries=3 \
        -o Acquire::Languages=none "$@"
}

# Fetches the package lists, unless they are less than an hour old.
armhf_update() {
    mkdir -p "$cache/apt/lists/partial" "$cache/apt/archives/partial"
    [[ -z $(find "$cache/apt" -maxdepth 1 -name status -mmin -60) ]] || return 0
    [[ -e $cache/apt/status ]] || touch -d @0 "$cache/apt/status"
    armhf_apt apt-get update
    touch "$cache/apt/status"
}

# armhf_closure PACKAGE...: the packages and all that they need, one a line.
armhf_closure() {
    armhf_apt apt-get install --simulate --no-install-recommends "$@" | awk '/^Inst /{print $2}'
}

# armhf_download FOLDER PACKAGE...
armhf_download() {
    local folder=$1
    shift
    mkdir -p "$folder"
    (cd "$folder" && armhf_apt apt-get download "$@")
}

# unpack_deb FILE FOLDER [TAR-ARGUMENT...]
unpack_deb() {
    local file=$1 folder=$2
    shift 2
    mkdir -p "$folder"
    dpkg-deb --fsys-tarfile "$file" | tar -x -C "$folder" --no-same-owner "$@"
}

# The host's Debian archives, as sources of source packages.
source_apt() {
    armhf_apt apt-get -o Dir::Etc::SourceList="$cache/apt/sources.list" -o Dir::Etc::SourceParts=- \
        -o Dir::State::Lists="$cache/apt/source-lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= "$@"
}

# After armhf_update.
debian_update_sources() {
    mkdir -p "$cache/apt/source-lists/partial"
    # shellcheck disable=SC2016 # apt expands these
    armhf_apt apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' |
        sort -u >"$cache/apt/sources.list"
    source_apt update
}

# debian_source NAME: unpacks a source package, with Debian's patches, into a new folder here.
# Some mirrors list the source of a security update and do not carry it.
debian_source() {
    local release
    source_apt source --only-source "$1" >/dev/null && return
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    echo "Warning: the newest source of $1 cannot be had, so a security fix may be missing." \
        "Taking that of the last point release." >&2
    source_apt source --only-source "$1/$release" >/dev/null
}
