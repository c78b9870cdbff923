# shellcheck shell=sh disable=SC2154
# The POSIX dialect's calls about files. The build puts them into posix.sh, whose variables they share.

_vr_refuse() {
    _vr_mark refused "${1%%"$_vr_newline"*}"
    exit 1
}

# PATH, which is not found: true if that is because a directory on the way to it cannot be entered.
_vr_is_hidden() {
    until [ -e "$1" ]; do
        case $1 in ?*/*) set -- "${1%/*}" ;; *) return 1 ;; esac
    done
    [ -d "$1" ] && [ ! -e "$1/." ]
}

# PATH
_vr_look() {
    if [ -e "$1" ]; then
        _vr_mark found
    elif _vr_is_hidden "$1"; then
        _vr_refuse "a directory on the way to it cannot be read"
    fi
    _vr_mark finished
}

# PATH
_vr_read() {
    [ -e "$1" ] || _vr_refuse "there is no such file"
    [ -f "$1" ] || _vr_refuse "it is not a regular file"
    _vr_said=$(cat "$1" 2>&1 >&3) || _vr_refuse "$_vr_said"
    _vr_mark finished
}

# PATH...
_vr_remove() {
    rm -rf "$@" && return
    for _vr_file; do
        [ -h "$_vr_file" ] || [ ! -d "$_vr_file" ] || chmod -R u+rwX "$_vr_file"
        rm -rf "$_vr_file" || [ -h "$_vr_file" ] || [ ! -d "$_vr_file" ] || _vr_remove_as_root "$_vr_file"
    done
    _vr_said=$(rm -rf "$@" 2>&1) || _vr_refuse "$_vr_said"
}

# DIRECTORY
_vr_empty() {
    [ -d "$1" ] || return
    true <"$1/." || chmod u+rwx "$1"
    true <"$1/." || _vr_refuse "the directory cannot be read"
    set -- "$1" "$1"/* "$1"/.[!.]* "$1"/..?*
    _vr_dir=$1
    shift
    rm -rf "$@" && return
    chmod -R u+rwX "$_vr_dir"
    rm -rf "$@" || _vr_remove_as_root "$_vr_dir"
    _vr_remove "$@"
}

# DIRECTORY...
_vr_prune() {
    rmdir "$@"
}

# RUN SIZE OPTIONS: after the mark, the cell sends a tar of that size and then nothing until the next mark.
# On any failure the shell exits, so that what is left of the tar is never read as commands.
_vr_unpack() {
    _vr_work=${_vr_elsewhere:-$_vr_root/workspace/$1}
    _vr_need head tar && { [ -n "$_vr_elsewhere" ] || _vr_try rm -rf "$_vr_work"; } &&
        _vr_try mkdir -p "$_vr_state/$1" "$_vr_work" || return
    _vr_mark receiving
    if _vr_said=$(head -c "$2" <&4 | { cd "$_vr_work" && tar "-xo${_vr_elsewhere:+m}${3}f" - 2>&1 && cat >/dev/null; }); then
        _vr_hand_over "$_vr_work"
        _vr_mark finished
        return
    fi
    _vr_fail_unpacking "$_vr_said"
}

# CAUSE
_vr_fail_unpacking() {
    case $1 in
    *'o space left'* | *'uota exceeded'* | *'ead-only file system'* | *'nput/output error'* | *'rote only'*)
        _vr_fault "$1"
        ;;
    *) _vr_refuse "$1" ;;
    esac
    exit 1
}

# KIND TEXT: see include/varroa/node/files.h.
_vr_record() {
    printf '%s%s\000' "$1" "$2"
}

# RUN FROM BELOW DEPTH NAME PRUNED [directories]
_vr_list() (
    _vr_need find tar || exit
    _vr_work=${_vr_elsewhere:-$_vr_root/workspace/$1}
    if ! cd -P "$_vr_work"; then
        ! _vr_is_hidden "$_vr_work/." || _vr_record u .
        exit
    fi
    _vr_dir=$2
    _vr_left=$3
    while [ -n "$_vr_left" ] && [ -e "$_vr_dir/." ]; do
        _vr_dir=$_vr_dir/${_vr_left%%/*}
        _vr_left=${_vr_left#*/}
        [ ! -h "$_vr_dir" ] || { _vr_record l "$_vr_dir" && exit; }
        [ -n "$_vr_left" ] || [ ! -f "$_vr_dir" ] || _vr_record '' "$_vr_dir"
        [ -d "$_vr_dir" ] || exit
    done
    true <"$_vr_dir/." || { _vr_record u "$_vr_dir" && exit; }

    # Names are bytes, whatever the login's locale.
    export LC_ALL=C
    _vr_name=$5
    _vr_kinds=$7
    set -- "$_vr_dir/." -maxdepth "$4" -name "$6" -prune -o
    [ -z "$_vr_kinds" ] || find "$@" -type d -exec printf 'd%s\000' {} +
    # Some finds fail for a file that another step removes meanwhile.
    for _vr_depth in 1 2 3; do
        _vr_said=$(find "$@" -type f -name "$_vr_name" -print0 -o -type l -exec printf 'l%s\000' {} + 2>&1 >&3) && exit
        _vr_left=$(find "$@" -type d -exec sh -c 'for d; do true <"$d/." || { printf "u%s\000" "$d" >&3; echo some; }; done' sh {} +)
        [ -z "$_vr_left" ] || exit
    done
    _vr_record e "${_vr_said%%"$_vr_newline"*}"
)

# PATH: the record of what it leads to. Changes the current directory.
_vr_follow() {
    if [ -d "$1" ]; then
        _vr_left=u
        cd -P "$1" && _vr_left=d
        _vr_record "$_vr_left" "$PWD"
        return
    fi
    if [ -e "$1" ] && [ ! -f "$1" ]; then
        _vr_record s ''
        return
    fi
    _vr_depth=0
    while [ -h "$1" ] && [ "$_vr_depth" -lt 40 ]; do
        # The dot keeps a line break at the end of a name.
        _vr_said=$(readlink "$1" && echo .) || _vr_refuse "readlink cannot read the link $1"
        cd -P "${1%/*}/" || exit
        case $_vr_said in /*) set -- "${_vr_said%?.}" ;; *) set -- "./${_vr_said%?.}" ;; esac
        _vr_depth=$((_vr_depth + 1))
    done
    if [ -f "$1" ] && cd -P "${1%/*}/"; then
        _vr_record . "${PWD%/}/${1##*/}"
    elif _vr_is_hidden "$1"; then
        _vr_record u ''
    else
        _vr_record m ''
    fi
}

# RUN PATH...
_vr_resolve() (
    cd -P "${_vr_elsewhere:-$_vr_root/workspace/$1}" && shift || exit
    _vr_work=$PWD
    for _vr_file; do
        cd "$_vr_work" && _vr_follow "$_vr_file"
    done
)

# RUN OPTIONS PATH...: without the variables, macOS would add a "._" file for each, and GNU tar would read a
# backslash in a name as an escape.
_vr_pack() (
    cd -P "${_vr_elsewhere:-$_vr_root/workspace/$1}" || exit
    _vr_mark workspace "$PWD"
    _vr_left=$2
    shift 2
    _vr_said=$(COPYFILE_DISABLE=1 TAR_OPTIONS=--no-unquote tar "-c${_vr_left}f" - "$@" 2>&1 >&3) ||
        _vr_mark complaint "${_vr_said%%"$_vr_newline"*}"
)

# --- The workspaces that jobs keep.
#
#   ROOT/jobs/NODE/NAME, ROOT/jobs/NODE/_/NAME   a workspace, whose time of change says when it was used
#   ROOT/jobs/NODE/.owner                        the stamp that says whose they are
#   ROOT/jobs/.trash.NODE.WORD                   what is being removed

# NAME...
_vr_touch() (
    cd "$_vr_root/jobs/${_vr_state##*/}" && touch -c "$@"
)

# STAMP
_vr_stamp() {
    _vr_dir=$_vr_root/jobs/${_vr_state##*/}
    [ -z "$1" ] || [ -s "$_vr_dir/.owner" ] || { mkdir -p "$_vr_dir" && echo "$1" >"$_vr_dir/.owner"; }
}

# DAYS
_vr_workspaces() (
    cd "$_vr_root/jobs" || exit
    for _vr_file in */.owner; do
        read -r _vr_said <"$_vr_file" && printf 'owner %s %s\n' "${_vr_file%/*}" "$_vr_said"
    done
    for _vr_file in ".trash.${_vr_state##*/}".*; do
        [ ! -e "$_vr_file" ] || echo trash
    done
    cd "./${_vr_state##*/}" || exit
    _vr_depth=$(($1 - 1))
    set -- . -mindepth 1 -maxdepth 2 ! -path ./_ -prune -type d
    find "$@" -mtime "+$_vr_depth" -exec printf 'unused %s\n' {} +
    QUOTING_STYLE=literal find "$@" -exec ls -dtr {} +
)

# A device's name may have spaces, so the numbers are found from the percentage that follows them.
_vr_disk() (
    set -f
    # shellcheck disable=SC2046 # its words
    set -- $(LC_ALL=C df -Pk "$_vr_root/jobs/${_vr_state##*/}/.")
    while [ "$#" -gt 3 ]; do
        case $4 in *[0-9]%) _vr_mark size "$1" && _vr_mark free "$3" && exit ;; esac
        shift
    done
)

# PATH WORD: it makes no directory, since the disk may be full.
_vr_trash() {
    _vr_said=$(mv "$_vr_root/jobs/$1" "$_vr_root/jobs/.trash.${_vr_state##*/}.$2" 2>&1) ||
        _vr_mark stuck "${_vr_said%%"$_vr_newline"*}"
}

_vr_purge() {
    _vr_remove "$_vr_root/jobs/.trash.${_vr_state##*/}".*
}
