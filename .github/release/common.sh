# shellcheck shell=bash disable=SC2034
# What the release scripts share. Each takes a platform as its first argument.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
out=${SKILLDELTA_DIST:-$root/target/dist}
manifest_field() { sed -n "/^\[package\]/,/^$/s/^$1 = \"\(.*\)\"/\1/p" "$root/Cargo.toml"; }
version=$(manifest_field version)

# These are npm's names for the system and the processor.
platforms=(linux-x64 linux-arm64 darwin-x64 darwin-arm64)
platform=${1:-}
if [[ " ${platforms[*]} " != *" $platform "* ]]; then
    echo "the first argument must be one of: ${platforms[*]}" >&2
    exit 2
fi
archive=skilldelta-$version-$platform.tar.gz
