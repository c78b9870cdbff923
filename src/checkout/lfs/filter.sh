# shellcheck shell=sh disable=SC2154
# Git's filter for Git LFS files, which needs git-lfs only for an object that is not here.
# Git's configuration sets $git_dir and the arguments, clean|smudge PATH, and then reads this in.
set -eu
mode=$1 name=$2 store=$git_dir/lfs

[ -d "$store/tmp" ] || mkdir -p "$store/tmp"
input=$(mktemp "$store/tmp/XXXXXX")
trap 'rm -f "$input"' EXIT
cat >"$input"
size=$(($(wc -c <"$input")))

# OID
locate() {
    rest=${1#??}
    object=$store/objects/${1%"$rest"}/${rest%"${rest#??}"}/$1
}

# Sets $oid if the input is a pointer.
read_pointer() {
    read -r key value || return 0
    case "$key $value" in 'version http'*/v*) ;; *) return 0 ;; esac
    while read -r key value; do
        value=${value#sha256:}
        value=${value%%[!0-9a-f]*}
        [ "$key" != oid ] || [ ${#value} -ne 64 ] || oid=$value
    done
}

sha256_of_input() {
    for program in sha256sum 'shasum -a 256' 'openssl dgst -r -sha256' 'sha256 -q'; do
        $program <"$input" 2>/dev/null && return
    done
    echo "Cannot hash $name for Git LFS; install sha256sum, shasum or openssl." >&2
    return 1
}

oid=
[ "$size" -ge 1024 ] || read_pointer <"$input" 2>/dev/null
locate "$oid"

if [ "$mode" = clean ] && [ -z "$oid" ] && [ "$size" -gt 0 ]; then
    oid=$(sha256_of_input)
    oid=${oid%% *}
    locate "$oid"
    # Kept, so that a stash or a commit can be checked out again.
    if [ ! -f "$object" ]; then
        mkdir -p "${object%/*}"
        chmod +r "$input"
        mv "$input" "$object"
    fi
    printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %s\n' "$oid" "$size"
elif [ "$mode" = clean ] || [ -z "$oid" ] || [ "${GIT_LFS_SKIP_SMUDGE:-}" = 1 ]; then
    cat "$input"
elif [ -f "$object" ]; then
    cat "$object"
elif [ "${GIT_ALLOW_PROTOCOL:-}" != none ] && command -v git-lfs >/dev/null; then
    git-lfs smudge -- "$name" <"$input"
else
    # To fail would leave git's checkout half done.
    echo "warning: $name is left as a Git LFS pointer, since only the built commit's objects are here." >&2
    cat "$input"
fi
