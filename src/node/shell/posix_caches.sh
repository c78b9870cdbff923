# shellcheck shell=sh disable=SC2154
# The POSIX dialect's calls about caches. The build puts them into posix.sh, whose variables they share.
#
#   STORE/known                  lines of "VERSION WORDS": what the cell has learnt of this node's copies
#   STORE/spare/tree, version    a copy that no build is using
#   STORE/spare/twin             names the directory with which that shares its files, if there is one
#   ROOT/workspace/RUN/.varroa-cache-WORD/tree    the stage: a copy that is not in place yet
#
# A listing is as include/varroa/model/cache.h says. Without find, mv or cp, a cache is just sent every time.

# RUN WORD DIRECTORY STORE [many]
_vr_cache_at() {
    _vr_work=$_vr_root/workspace/$1
    _vr_cache_run=$1
    _vr_cache_stage=$_vr_work/.varroa-cache-$2
    case $3 in
    /*) _vr_cache=$3 ;;
    \~/*) _vr_cache=${HOME:-/root}${3#?} ;;
    *) _vr_cache=$_vr_work/$3 ;;
    esac
    _vr_cache_store=$4
    _vr_cache_users=$5
    [ -z "$4" ] || [ -z "$5" ] || _vr_cache_store=$4/$(id -u)
    _vr_cache_temporary=$_vr_cache_store/temporary-$2
}

# PATH...: files keep their modes, since a twin may share them.
_vr_cache_remove() {
    rm -rf "$@" && return
    find "$@" -type d ! -perm -700 -exec chmod u+rwx {} \;
    rm -rf "$@"
}

_vr_cache_make_store() {
    [ -d "$_vr_cache_store" ] && return
    [ -z "$_vr_cache_users" ] || (umask 000 && mkdir -p "${_vr_cache_store%/*}")
    (umask 077 && mkdir -p "$_vr_cache_store")
}

# True if the workspace and the store are on one mount, so that renaming copies nothing.
_vr_cache_is_near() {
    true >"$_vr_cache_temporary.probe" && ln "$_vr_cache_temporary.probe" "$_vr_cache_stage.probe"
    set -- "$?"
    rm -f "$_vr_cache_temporary.probe" "$_vr_cache_stage.probe"
    return "$1"
}

# DIRECTORY: outputs its listing. GNU's find is the quickest; then come BusyBox's stat and BSD's.
_vr_cache_walk() (
    export LC_ALL=C TZ=UTC0
    _vr_mark listing
    if ! cd "$1"; then
        false
    elif find . -prune -printf ''; then
        find . -mindepth 1 -printf '%M|%s|%i|%T@|%C@|%p//%l\0'
    else
        set -- -c '%A|%s|%i|%y|%z|%n//%N'
        stat "$@" . >/dev/null || set -- -f '%Sp|%z|%i|%Fm|%Fc|%N//%Y'
        { find . -mindepth 1 -exec stat "$@" {} + || echo; } | tr '\n' '\000'
    fi || printf '\000'
)

# Outputs the directory's listing. Facts: "absent" if it is none.
_vr_cache_list() {
    if [ -d "$_vr_cache" ]; then _vr_cache_walk "$_vr_cache"; else _vr_mark absent; fi
}

# VERSION. Facts: each line that is "known" of it, "spare" if there is one of it, and "zstd" if that is
# installed. If anything is known, it goes on as _vr_cache_list.
_vr_cache_look() {
    ! command -v zstd >/dev/null || _vr_mark zstd
    [ -n "$_vr_cache_store" ] && [ -f "$_vr_cache_store/known" ] || return 0
    read -r _vr_said <"$_vr_cache_store/spare/version" && [ "$_vr_said" = "$1" ] && _vr_mark spare
    _vr_found=
    while read -r _vr_said _vr_left; do
        [ "$_vr_said" = "$1" ] && _vr_mark known "$_vr_left" && _vr_found=some
    done <"$_vr_cache_store/known"
    [ -z "$_vr_found" ] || _vr_cache_list
}

# BusyBox's stat shows whole seconds, so a file of this very second could be written again without a trace.
_vr_cache_outwait() {
    ! find / -prune -printf '' && touch -d "@$(($(date +%s) - 1))" "$_vr_cache_temporary.time" || return 0
    [ -z "$(find "$_vr_cache/." "$_vr_cache_stage" -type f -newer "$_vr_cache_temporary.time" -mmin -1 | head -n 1)" ] || sleep 1
    rm -f "$_vr_cache_temporary.time"
}

# VERSION WORDS: what was known of any other version is forgotten.
_vr_cache_learn() {
    _vr_cache_make_store || return 0
    _vr_cache_outwait
    { grep -e "^$1 " "$_vr_cache_store/known" | grep -vxF -e "$1 $2" | tail -n 31 && printf '%s %s\n' "$1" "$2"; } \
        >"$_vr_cache_temporary.known" && mv -f "$_vr_cache_temporary.known" "$_vr_cache_store/known"
}

# Removes the stage, and those of earlier tries.
_vr_cache_drop() {
    for _vr_file in "${_vr_cache_stage%.*}".*; do
        [ ! -e "$_vr_file" ] || _vr_cache_remove "$_vr_file"
    done
}

_vr_cache_begin() {
    [ -d "$_vr_work" ] || mkdir -p "$_vr_state/$_vr_cache_run" "$_vr_work"
    _vr_cache_drop
}

# SPARE: true if a write to its files could show in another directory, or the other way round. A twin that
# was moved has left every file with a second name.
_vr_cache_is_shared() {
    [ -f "$1/twin" ] && _vr_said=$(cat "$1/twin") && [ "$_vr_said" != "$_vr_cache" ] || return 1
    [ -e "$_vr_said" ] || [ -z "$(find "$1/tree" -type f -links 1 | head -n 1)" ]
}

# [copy]: puts the spare on the stage, and outputs its listing. Facts: "copied", if it stays in the store.
_vr_cache_take() {
    _vr_cache_begin
    if [ -n "$1" ] || _vr_cache_is_shared "$_vr_cache_store/spare" || ! _vr_cache_is_near; then
        _vr_mark copied
        # The listing comes second, to show that nothing changed the spare meanwhile.
        (cd "$_vr_cache_store/spare/tree" && mkdir "$_vr_cache_stage" && cp -a . "$_vr_cache_stage/tree" && _vr_cache_walk .)
    else
        mv "$_vr_cache_store/spare" "$_vr_cache_stage" && ! _vr_cache_is_shared "$_vr_cache_stage" &&
            _vr_cache_walk "$_vr_cache_stage/tree"
    fi
}

# FILE... '' DIRECTORY...: removes those from the stage, the directories only if they are empty by then, and
# outputs its listing.
_vr_cache_prune() (
    cd "$_vr_cache_stage/tree" || exit
    for _vr_file; do
        [ -n "$_vr_file" ] || break
        printf '%s\000' "$_vr_file"
    done | xargs -0 rm -f
    _vr_found=
    for _vr_file; do
        [ -z "$_vr_found" ] || printf '%s\000' "$_vr_file"
        [ -n "$_vr_file" ] || _vr_found=some
    done | xargs -0 rmdir -p
    _vr_cache_hand_over .
    _vr_cache_walk .
)

# DIRECTORY
_vr_cache_hand_over() {
    case $_vr_cache in "$_vr_root"/*) _vr_hand_over "$1" ;; esac
}

# SIZE. GNU's head passes on only 8 KiB at a time.
_vr_cache_read() {
    if dd bs=256k count=0 iflag=fullblock,count_bytes </dev/null; then
        dd bs=256k "count=$1" iflag=fullblock,count_bytes
    else
        head -c "$1"
    fi
}

# SIZE [zstd]: after the mark, the cell sends a tar of that size, and then nothing until the next mark. Unpacks
# it on the stage, and outputs its listing. On any failure the shell exits, so that what is left of the tar is
# never read as commands.
_vr_cache_receive() {
    _vr_cache_begin
    _vr_need head tar && _vr_try mkdir -p "$_vr_cache_stage/tree" || exit
    _vr_mark receiving
    _vr_said=$(
        exec 5>&1
        { _vr_cache_read "$1" <&4 || echo "it was cut short$_vr_tag" >&5; } |
            if [ -z "$2" ]; then
                _vr_cache_extract "$_vr_cache_stage/tree"
            else
                { zstd -dcq || echo "it is damaged$_vr_tag" >&5; } | _vr_cache_extract "$_vr_cache_stage/tree"
            fi
    )
    case $_vr_said in *"$_vr_tag"*)
        _vr_cache_remove "$_vr_cache_stage"
        _vr_refuse "${_vr_said%%"$_vr_tag"*}"
        ;;
    esac
    _vr_cache_hand_over "$_vr_cache_stage/tree"
    _vr_cache_walk "$_vr_cache_stage/tree"
}

# DIRECTORY: says on descriptor 5 why it has failed, and then the tag. GNU's tar writes no more at a time than a
# record holds.
_vr_cache_extract() {
    _vr_dir=$1
    set --
    case $(tar --version </dev/null) in *GNU*) set -- -b 256 -B --warning=no-timestamp ;; esac
    if cd "$_vr_dir" && tar -xopf - "$@" >&5 2>&1; then
        cat >/dev/null
    else
        echo "tar failed$_vr_tag" >&5
    fi
}

# Lays the stage's files over the directory's. If that fails, none of them stays there.
_vr_cache_merge() (
    _vr_said=$(mkdir -p "$_vr_cache" 2>&1) || _vr_refuse "$_vr_said"
    cd "$_vr_cache_stage/tree" || _vr_refuse "what was unpacked has gone"
    find "$_vr_cache/." -type d ! -perm -200 -exec chmod u+w {} +
    cp -alf . "$_vr_cache/" && exit
    _vr_said=$(
        exec 5>&1
        { tar -cf - . || echo "it cannot be read$_vr_tag" >&5; } | _vr_cache_extract "$_vr_cache"
    )
    case $_vr_said in *"$_vr_tag"*) ;; *) exit 0 ;; esac
    find . ! -type d -exec sh -c 'cd "$0" && rm -f "$@"' "$_vr_cache" {} +
    _vr_refuse "${_vr_said%%"$_vr_tag"*}"
)

# [inside]: moves the stage to the directory. One that is inside a workspace may be replaced if it is empty.
# Facts: "renamed", if the stage's listing holds for it. Otherwise it goes on as _vr_cache_list.
_vr_cache_place() {
    [ -z "$1" ] || rmdir "$_vr_cache"
    _vr_dir=${_vr_cache%/*}/
    [ -d "$_vr_dir" ] || ({ [ ! -e "$_vr_root/.shared" ] || umask 002; } && mkdir -p "$_vr_dir")
    # Under its own name, so that mv cannot put it inside a directory that another build has just made.
    _vr_file=$_vr_cache_stage/named/${_vr_cache##*/}
    if [ ! -e "$_vr_cache" ] && mkdir "$_vr_cache_stage/named" && mv "$_vr_cache_stage/tree" "$_vr_file"; then
        if mv "$_vr_file" "$_vr_dir"; then
            _vr_cache_drop
            [ -n "$1" ] && [ ! -e "$_vr_root/.owner" ] && _vr_mark renamed && return
        else
            mv "$_vr_file" "$_vr_cache_stage/tree" || _vr_refuse "it cannot be moved into place"
        fi
    fi
    if [ -d "$_vr_cache_stage" ]; then
        _vr_cache_merge || exit
        _vr_cache_drop
    fi
    _vr_cache_hand_over "$_vr_cache"
    _vr_cache_list
}

# Outputs a tar of the directory. Without the variable, macOS would add a "._" file for each.
_vr_cache_pack() {
    _vr_need tar || exit
    _vr_said=$({ cd "$_vr_cache" && COPYFILE_DISABLE=1 tar -cf - .; } 2>&1 >&3) || _vr_refuse "$_vr_said"
}

# True if no link leads to the directory from the workspace, so that nothing else can miss it.
_vr_cache_is_disposable() {
    [ "$(cd -P "$_vr_cache" && pwd -P)" = "$(cd -P "$_vr_work" && pwd -P)${_vr_cache#"$_vr_work"}" ]
}

# SPARE move|link|stage
_vr_cache_fill() {
    if [ "$2" != stage ] && _vr_cache_is_near; then
        [ "$2" = move ] && _vr_cache_is_disposable && mv "$_vr_cache" "$1/tree" && return
        cp -al "$_vr_cache/." "$1/tree" && printf '%s\n' "$_vr_cache" >"$1/twin" && return
        _vr_cache_remove "$1/tree" "$1/twin"
    fi
    _vr_file=$_vr_cache
    [ "$2" != stage ] || _vr_file=$_vr_cache_stage/tree
    cp -a "$_vr_file/." "$1/tree" && _vr_cache_walk "$1/tree"
}

# VERSION move|link|stage: makes the spare by moving the directory or by linking to its files, or else by
# copying that or the stage. Facts: "kept". Outputs the listing of a copy.
_vr_cache_keep() {
    _vr_dir=$_vr_cache_temporary/spare
    _vr_cache_make_store && _vr_cache_remove "$_vr_cache_temporary" && mkdir -p "$_vr_dir" || return 0
    if echo "$1" >"$_vr_dir/version" && _vr_cache_fill "$_vr_dir" "$2"; then
        [ ! -e "$_vr_cache_store/spare" ] || mv "$_vr_cache_store/spare" "$_vr_cache_temporary/old"
        mv "$_vr_dir" "$_vr_cache_store/" && _vr_mark kept
    fi
    _vr_cache_remove "$_vr_cache_temporary"
    # What a crash has left.
    for _vr_file in "$_vr_cache_store"/temporary-*; do
        [ ! -e "$_vr_file" ] || [ -z "$(find "$_vr_file" -prune -mtime +0)" ] || _vr_cache_remove "$_vr_file"
    done
}
