# shellcheck shell=sh disable=SC2154,SC2015,SC2030,SC2031
# The POSIX dialect's calls for a checkout, in the order in which machine_checkout.c makes them. What they
# output is described in src/checkout/shipment/inventory.h.
#
#   STORE/NAME              a file that never changes
#   STORE/.in.WORD/         the parcel, while it is in use
#   RECORDS/pid             the shell that is at work on the directory
#   RECORDS/parts           the repositories that it has
#   RECORDS/KEY.index       the files that one of those was last given
#   RECORDS/KEY.other*      indexes of other files that may be there: a build's, or a checkout's that was cut short
#   RECORDS/KEY.commit      the commit that git has begun to write

# RUN WORD STORE STORE_MODE RECORDS FORMER_RECORD
_vr_co_site() {
    _vr_work=${_vr_elsewhere:-$_vr_root/workspace/$1}
    _vr_run_state=$_vr_state/$1
    _vr_word=$2
    _vr_store=${3:-$_vr_run_state/store}
    _vr_store_mode=$4
    _vr_records=${5:-$_vr_run_state/records}
    _vr_former=$_vr_root/jobs/.checkouts/$6
    _vr_in=$_vr_store/.in.$2
    _vr_uses_git=false
}

# CAUSE: the shell exits, so that neither the later calls nor the rest of a parcel are read.
_vr_co_fail() {
    rm -rf "$_vr_in"
    _vr_fail_unpacking "$1"
}

_vr_co_must() {
    _vr_said=$("$@" 2>&1) || _vr_co_fail "$_vr_said"
}

# A shell that has lost its link may still be writing there.
_vr_co_await_turn() {
    while _vr_leader_lives "$_vr_records" && [ "$_vr_leader" != $$ ] && [ "$_vr_tenths" -lt 3000 ]; do _vr_nap; done
}

# DIRECTORY FIND_WORD...
_vr_co_stat() (
    cd "$1" && shift || exit
    export LC_ALL=C TZ=UTC0
    case ${_vr_stat:-gnu} in
    gnu) exec find "$@" -exec stat -c "$_vr_word = %f %s %Y %Z %z %n" {} + ;;
    *) exec find "$@" -exec stat -f "$_vr_word = %Xp %z %m %c %Fc %N" {} + ;;
    esac
)

# Asked once for each shell.
_vr_co_probe() {
    [ -z "${_vr_stat:-}" ] || return
    _vr_stat=gnu
    [ -r /proc/self/stat ] || stat -c %s / >/dev/null || _vr_stat=bsd
}

_vr_co_mend() {
    find "$_vr_work" -type d ! -perm -700 -exec chmod u+rwx {} \;
}

# Git dates a pack anew when it finds there an object that it was about to write. A pack's name is its checksum.
_vr_co_verify_packs() {
    for _vr_file in "$_vr_store"/objects/pack/*.pack; do
        # shellcheck disable=SC3013 # every sh has it
        [ "$_vr_file" -nt "${_vr_file%pack}idx" ] || continue
        _vr_said=${_vr_file##*/pack-}
        _vr_said=${_vr_said%.pack}
        _vr_tool=sha256sum
        [ ${#_vr_said} -eq 64 ] || _vr_tool=sha1sum
        case $(head -c $(($(wc -c <"$_vr_file") - ${#_vr_said} / 2)) "$_vr_file" | "$_vr_tool") in
        "$_vr_said "*) touch -r "${_vr_file%pack}idx" "$_vr_file" ;;
        esac
    done
}

# [git]: on macOS, git may be a stub that fails. Only the cell can read a former record.
_vr_co_survey() {
    _vr_co_await_turn
    _vr_co_probe
    if [ -n "$1" ] && [ ! -f "$_vr_former" ] && command -v git >/dev/null &&
        { [ "$_vr_stat" = gnu ] || git version >/dev/null; }; then
        _vr_uses_git=true
        _vr_mark git
    fi
    printf '\n%s store\n' "$_vr_word"
    [ -d "$_vr_store" ] || return
    _vr_co_verify_packs
    _vr_co_stat "$_vr_store" . -name '.in.*' -prune \( -mtime +0 -exec rm -rf {} + -o -type d \) -o -type f
}

# ITEM FILE
_vr_co_show() {
    [ -f "$2" ] || return
    printf '%s %s\n' "$_vr_word" "$1"
    cat "$2"
    echo
}

_vr_co_recall_parts() {
    _vr_co_show parts "$_vr_records/parts"
    _vr_co_show listed "$_vr_former"
}

# DIRECTORY KEY [COMMIT]
_vr_co_recall() {
    ! "$_vr_uses_git" || return
    _vr_co_show "own $2" "$_vr_records/$2.index"
    for _vr_file in "$_vr_records/$2".other*; do _vr_co_show "other $2" "$_vr_file"; done
    [ -z "$3" ] || cmp -s "$_vr_work/$1/.git/index" "$_vr_records/$2.index" ||
        _vr_co_show "other $2" "$_vr_work/$1/.git/index"
}

# PRUNED
_vr_co_list() {
    ! "$_vr_uses_git" || return
    _vr_co_probe
    printf '\n%s files\n' "$_vr_word"
    _vr_co_stat "$_vr_work" . -name "$1" -prune -o
}

# PRUNED PATH...
_vr_co_list_some() {
    shift
    _vr_co_probe
    printf '\n%s files\n' "$_vr_word"
    [ $# -eq 0 ] || _vr_co_stat "$_vr_work" "$@" -prune
}

_vr_co_clear() {
    [ ! -e "$_vr_work" ] && [ ! -e "$_vr_records" ] || _vr_co_must rm -rf "$_vr_work" "$_vr_records"
}

# SIZE: after the mark, the cell sends a tar of that size and then nothing until the next mark.
_vr_co_receive() {
    _vr_need head tar || exit
    # shellcheck disable=SC2174 # the mode is for the store alone
    [ -d "$_vr_store" ] || _vr_said=$(mkdir -p -m "$_vr_store_mode" "$_vr_store" 2>&1) || _vr_fault "$_vr_said" || exit
    _vr_try mkdir -p "$_vr_run_state" "$_vr_work" "$_vr_records" "$_vr_in" || exit
    _vr_mark receiving
    _vr_said=$(head -c "$1" <&4 | { cd "$_vr_in" && tar -xopf - 2>&1 && cat >/dev/null; }) && [ -s "$_vr_in/end" ] ||
        _vr_co_fail "$_vr_said"
    _vr_co_await_turn
    echo "$$ $_vr_tag" >|"$_vr_records/pid"
    [ ! -f "$_vr_in/parts.before" ] || _vr_co_must cp "$_vr_in/parts.before" "$_vr_records/parts"
}

# DIRECTORY NAME...: by renaming, since other builds are using the store.
_vr_co_shelve() {
    _vr_dir=$_vr_store/$1
    shift
    _vr_said=$({ umask 000 && cd "$_vr_in/store" && { [ -d "$_vr_dir" ] || mkdir -p "$_vr_dir"; } &&
        exec mv -f "$@" "$_vr_dir"; } 2>&1) || _vr_co_fail "$_vr_said"
}

# NAME...
_vr_co_drop() (
    cd "$_vr_store" && exec rm -f -- "$@"
)

# DIRECTORY KEY: the calls that follow are for that part. Its directory is never reached through a link.
_vr_co_part() {
    _vr_here=$_vr_work
    _vr_key=$2
    _vr_kept=$_vr_records/$2
    _vr_left=$1${1:+/}
    while [ -n "$_vr_left" ]; do
        _vr_here=$_vr_here/${_vr_left%%/*}
        _vr_left=${_vr_left#*/}
        [ -d "$_vr_here" ] && [ ! -h "$_vr_here" ] || { _vr_remove "$_vr_here" && _vr_co_must mkdir "$_vr_here"; }
    done
    [ ! -f "$_vr_in/$2.other" ] || _vr_co_must mv "$_vr_in/$2.other" "$_vr_kept.other.$_vr_word"
}

_vr_co_discard() {
    _vr_remove "$_vr_here" "$_vr_kept".*
}

# PATH...
_vr_co_erase() {
    (cd "$_vr_here" && exec rm -rf -- "$@") && return
    for _vr_left; do
        [ ! -e "$_vr_here/$_vr_left" ] && [ ! -h "$_vr_here/$_vr_left" ] || _vr_remove "$_vr_here/$_vr_left"
    done
}

# PATH...
_vr_co_prune() (
    cd "$_vr_here" && exec rmdir -- "$@"
)

# NAME PATH
_vr_co_copy() {
    _vr_file=$_vr_here/$2
    [ -d "${_vr_file%/*}" ] || _vr_co_must mkdir -p "${_vr_file%/*}"
    [ ! -h "$_vr_file" ] || _vr_co_must rm "$_vr_file"
    _vr_said=$({ cat "$_vr_store/$1" >|"$_vr_file"; } 2>&1) || _vr_co_fail "$_vr_said"
}

# OPTIONS PIECE...
_vr_co_unpack() {
    _vr_left=$1
    shift
    _vr_said=$({ { cd "$_vr_store" && cat "$@" "$_vr_in/end" || : >"$_vr_in/failed"; } |
        { cd "$_vr_here" && tar "-xo${_vr_left}f" - && cat >/dev/null; }; } 2>&1) && [ ! -e "$_vr_in/failed" ] ||
        _vr_co_fail "$_vr_said"
}

# [git]: a new .git, since a build may have left anything in the old one.
_vr_co_furnish() {
    _vr_file=$_vr_here/.git
    if [ -n "$1" ] && [ -f "$_vr_file/index" ] && ! cmp -s "$_vr_file/index" "$_vr_kept.index"; then
        cp -p "$_vr_file/index" "$_vr_kept.other.$_vr_word"
    fi
    [ ! -e "$_vr_file" ] && [ ! -h "$_vr_file" ] || _vr_remove "$_vr_file"
    _vr_co_must cp -R "$_vr_in/$_vr_key" "$_vr_here/.git"
    [ ! -e "$_vr_here/.git/CONFIG" ] || printf '[core]\n\tignorecase = true\n' >>"$_vr_here/.git/config"
}

# NAME...: hard links if the file system and its programs allow, and else copies.
_vr_co_link() {
    (cd "$_vr_store" && { cp -l --parents "$@" "$_vr_here/.git" || pax -rwl "$@" "$_vr_here/.git"; }) </dev/null && return
    _vr_said=$({ { cd "$_vr_store" && tar -cf - "$@" || : >"$_vr_in/failed"; } |
        { cd "$_vr_here/.git" && tar -xof -; }; } 2>&1) && [ ! -e "$_vr_in/failed" ] || _vr_co_fail "$_vr_said"
}

# With none of the account's settings, so that every node writes the same files, and with no network.
_vr_co_git() (
    cd "$_vr_here" || exit
    unset GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_COMMON_DIR GIT_CONFIG_COUNT GIT_CONFIG_PARAMETERS GIT_TRACE \
        XDG_CONFIG_HOME
    export HOME=/dev/null GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1 GIT_ALLOW_PROTOCOL=none \
        GIT_DIR=.git GIT_WORK_TREE=. LC_ALL=C
    exec git -c core.checkStat=default -c core.trustctime=true -c checkout.workers=0 "$@"
)

# INDEX: from the files that it has to those of HEAD. False if the index is damaged. Its time is kept,
# since git looks into the files that are as new as that.
_vr_co_reset() {
    [ ! -e "$_vr_here/.git/index" ] || rm -f "$_vr_here/.git/index"
    [ ! -f "$1" ] || cp -p "$1" "$_vr_here/.git/index"
    if ! _vr_said=$(_vr_co_git checkout -qf 2>&1 </dev/null); then
        [ ! -f "$1" ] || _vr_co_git ls-files >/dev/null || return
        # Git will not replace a file that a build has changed and told it to overlook.
        for _vr_left in assume-unchanged skip-worktree; do
            _vr_co_git ls-files -z | _vr_co_git update-index "--no-$_vr_left" -z --stdin
        done
        _vr_said=$(_vr_co_git checkout -qf 2>&1 </dev/null) || _vr_co_fail "$_vr_said"
    fi
    # For git, a file that it cannot remove is worth only a warning.
    case $_vr_said in *'unable to unlink'*'Permission denied'* | *'unable to unlink'*'not permitted'*) _vr_co_fail "$_vr_said" ;; esac
}

# COMMIT [rewrite]
_vr_co_read_tree() {
    if read -r _vr_said <"$_vr_kept.commit" && [ "$_vr_said" != "$1" ] && _vr_co_git read-tree "$_vr_said"; then
        mv -f "$_vr_here/.git/index" "$_vr_kept.other.$_vr_word.begun"
    fi
    echo "$1" >|"$_vr_kept.commit"
    [ -z "$2" ] || [ ! -f "$_vr_kept.index" ] || mv -f "$_vr_kept.index" "$_vr_kept.other.$_vr_word.own"
    for _vr_other in "$_vr_kept".other*; do
        # Git cannot read the record of a repository with another hash function. The cell can, in the last try.
        [ ! -f "$_vr_other" ] || _vr_co_reset "$_vr_other" || [ "${_vr_other##*.}" != own ] ||
            _vr_co_fail "git cannot read the list of the directory's files"
    done
    _vr_co_reset "$_vr_kept.index" || _vr_co_reset ''
    _vr_co_must cp -p "$_vr_here/.git/index" "$_vr_kept.index"
    _vr_co_forget_others
}

_vr_co_forget_others() {
    set -- "$_vr_kept".other*
    [ ! -e "$1" ] || rm -f "$@"
    [ ! -s "$_vr_kept.commit" ] || true >|"$_vr_kept.commit"
}

# [COMMIT]
_vr_co_index() {
    [ ! -f "$_vr_in/$_vr_key.index" ] || _vr_co_must cp "$_vr_in/$_vr_key.index" "$_vr_kept.index"
    [ -z "$1" ] || _vr_co_must cp "$_vr_kept.index" "$_vr_here/.git/index"
    _vr_co_forget_others
}

_vr_co_settle() {
    [ ! -f "$_vr_in/parts" ] || _vr_co_must cp "$_vr_in/parts" "$_vr_records/parts"
    _vr_co_end ''
    _vr_hand_over "$_vr_work"
}

# [wait]: where times are whole seconds, a build's change within this one would go unseen.
_vr_co_end() {
    rm -rf "$_vr_in" "$_vr_former"
    true >|"$_vr_records/pid"
    [ -z "$1" ] || sleep 1
}
