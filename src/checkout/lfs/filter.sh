#!/bin/sh
# Git's filter for Git LFS files, which needs neither git-lfs nor a network.
# Usage: lfs-filter clean|smudge PATH
set -eu
mode=$1 name=$2 store=${0%/*}/lfs
if command -v git-lfs >/dev/null 2>&1; then
    exec git-lfs "$mode" -- "$name"
fi

mkdir -p "$store/tmp"
input=$(mktemp "$store/tmp/XXXXXX")
trap 'rm -f "$input"' EXIT
cat >"$input"
size=$(($(wc -c <"$input")))

object_of() { printf '%s/objects/%.2s/%.2s/%s' "$store" "$1" "${1#??}" "$1"; }

sha256_of_input() {
    for program in sha256sum 'shasum -a 256' 'openssl dgst -r -sha256' 'sha256 -q'; do
        $program <"$input" 2>/dev/null && return
    done
    echo "Cannot hash $name for Git LFS; install git-lfs, sha256sum, shasum or openssl." >&2
    return 1
}

# Empty unless the input is a pointer.
oid=
if [ "$size" -lt 1024 ]; then
    oid=$(LC_ALL=C tr -d '\r\000' <"$input" |
        LC_ALL=C sed -n -e '1{/^version http[^ ]*\/v[^ ]*$/!q;}' -e '/^oid sha256:[0-9a-f]\{64\}$/{s/.*://p;q;}')
fi

if [ "$mode" = clean ] && [ -z "$oid" ] && [ "$size" -gt 0 ]; then
    oid=$(sha256_of_input)
    oid=${oid%% *}
    object=$(object_of "$oid")
    # Kept, so that a stash or a commit can be checked out again.
    mkdir -p "${object%/*}"
    [ -f "$object" ] || { chmod +r "$input" && mv "$input" "$object"; }
    printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %s\n' "$oid" "$size"
elif [ "$mode" = clean ] || [ -z "$oid" ] || [ "${GIT_LFS_SKIP_SMUDGE:-}" = 1 ]; then
    cat "$input"
elif [ -f "$(object_of "$oid")" ]; then
    cat "$(object_of "$oid")"
else
    # To fail would leave git's checkout half done.
    echo "warning: $name is left as a Git LFS pointer, since only the built commit's objects are here." >&2
    cat "$input"
fi
