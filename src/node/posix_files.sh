# shellcheck shell=sh disable=SC2154
# The POSIX dialect's calls about files. The build puts them into posix.sh, whose variables they share.

_vr_refuse() {
    _vr_mark refused "${1%%"$_vr_newline"*}"
    exit 1
}

# PATH
_vr_look() {
    [ ! -e "$1" ] || _vr_mark found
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

# RUN SIZE: after the mark, the cell sends a tar of that size and then nothing until the next mark.
# On any failure the shell exits, so that what is left of the tar is never read as commands.
_vr_unpack() {
    _vr_work=${_vr_elsewhere:-$_vr_root/workspace/$1}
    _vr_need head tar && { [ -n "$_vr_elsewhere" ] || _vr_try rm -rf "$_vr_work"; } &&
        _vr_try mkdir -p "$_vr_state/$1" "$_vr_work" || return
    _vr_mark receiving
    if _vr_said=$(head -c "$2" <&4 | { cd "$_vr_work" && tar "-xo${_vr_elsewhere:+m}f" - 2>&1 && cat >/dev/null; }); then
        _vr_hand_over "$_vr_work"
        _vr_mark finished
        return
    fi
    case $_vr_said in
    *'o space left'* | *'uota exceeded'* | *'ead-only file system'* | *'nput/output error'* | *'rote only'*)
        _vr_fault "$_vr_said"
        ;;
    *) _vr_refuse "$_vr_said" ;;
    esac
    exit 1
}

# RUN START DEPTH NAME files|all
_vr_list() (
    _vr_need find tar && cd -P "${_vr_elsewhere:-$_vr_root/workspace/$1}" || exit
    _vr_work=$PWD
    cd -P "${2%/*}" || exit
    case $PWD/ in "$_vr_work"/*) ;; *) _vr_mark outside "${2%/*}" && exit ;; esac
    cd "$_vr_work" || exit
    [ "$5" = files ] || exec find "$2" -maxdepth "$3" \( -type f -o -type l \) -name "$4" -print0
    find "$2" -maxdepth "$3" -name .git -prune -o -type f -name "$4" -print0
)

# RUN PATH...: the variable keeps macOS from adding a "._" file for each.
_vr_pack() (
    cd -P "${_vr_elsewhere:-$_vr_root/workspace/$1}" && shift || exit
    _vr_mark workspace "$PWD"
    COPYFILE_DISABLE=1 tar -cf - "$@"
)
