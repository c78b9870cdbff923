# shellcheck shell=sh
# The POSIX dialect. A cell starts "sh -s TAG" on a node, sends this file, and then calls the
# functions below, one at a time, through the same standard input. Standard output carries a step's
# bytes, and between them marks: a record separator, the tag, and words up to a newline.
#
#   ROOT/workspace/RUN/                     where the run's command starts
#   ROOT/.varroa/NODE/RUN/STEP/pid          the shell that claimed the step, and its tag
#   ROOT/.varroa/NODE/RUN/STEP/out, exit    the step's output and exit code
#   ROOT/.varroa/NODE/RUN/STEP/capture      names the file that gets its standard output, if one does
#
# A step that may be stopped alone is named PART/1, and RUN/PART then stands for a run.
#
# Names start with _vr_ so that they meet no variable of the build's. Every fork here is paid for by
# every build.

_vr_tag=$1
_vr_home=$PWD
_vr_umask=$(umask)
_vr_newline='
'
_vr_has_proc=false
[ -r /proc/self/stat ] && _vr_has_proc=true
# Whatever started this shell may have asked to be spared. Its builds have not.
unset JENKINS_NODE_COOKIE

# Neither a cancel nor a dropped link may end the processes that record a step.
trap '' TERM PIPE
exec 3>&1 4<&0 2>/dev/null

_vr_mark() {
    printf '\036%s %s\n' "$_vr_tag" "$*" >&3
}

_vr_fault() {
    _vr_mark fault "${1%%"$_vr_newline"*}"
    return 1
}

_vr_try() {
    _vr_said=$("$@" 2>&1) || _vr_fault "$_vr_said"
}

# Sleeps about a tenth of a second, or a whole one where sleep takes no fractions.
_vr_nap() {
    _vr_tenths=$((_vr_tenths + 1))
    sleep 0.1 || { sleep 1; _vr_tenths=$((_vr_tenths + 9)); }
}

# ROOT NODE
_vr_enter() {
    case $1 in
    /*) _vr_root=$1 ;;
    \~ | \~/*) _vr_root=$HOME${1#?} ;;
    *) _vr_root=$_vr_home/$1 ;;
    esac
    _vr_root=${_vr_root%/}
    _vr_state=$_vr_root/.varroa/$2
    _vr_elsewhere=
    _vr_captured=
    _vr_tenths=0
}

# DIRECTORY: the calls that follow work there, and not in their run's workspace.
_vr_place() {
    _vr_elsewhere=$1
}

# DIRECTORY: what a pod's helper has made is for the builder's user, or for a pod template's group.
_vr_hand_over() {
    if [ -e "$_vr_root/.shared" ]; then
        find "$1" ! -user "$(id -u)" -prune -o -type d ! -perm -2020 -exec chmod g+ws {} + -o \
            -type f -perm -040 ! -perm -020 -exec chmod g+w {} +
    elif [ -e "$_vr_root/.owner" ]; then
        _vr_said=$(stat -c %u:%g "$_vr_root/.owner")
        [ "$_vr_said" = 0:0 ] || chown -hR "$_vr_said" "$_vr_root"
    fi
}

# PROGRAM...
_vr_need() {
    for _vr_tool; do
        command -v "$_vr_tool" >/dev/null || _vr_fault "$_vr_tool is not on the PATH" || return
    done
}

_vr_check() {
    _vr_need cat chmod grep mkdir rm sleep tail wc || return
    "$_vr_has_proc" || _vr_need ps awk || return
    _vr_said=$(mkdir -p "$_vr_root/workspace" "$_vr_state" 2>&1 && chmod 700 "$_vr_state" 2>&1) &&
        _vr_said="$_vr_root/workspace is not writable" && [ -w "$_vr_root/workspace" ] ||
        _vr_fault "remoteFS is unusable: $_vr_said" || return
    _vr_mark platform "$(uname -sm)"
    _vr_mark root "$_vr_root/"
    for _vr_dir in "$_vr_state"/*; do
        [ -d "$_vr_dir" ] && _vr_mark run "${_vr_dir##*/}"
    done
    _vr_mark finished
}

# --- Steps. The cell defines _vr_write_files and _vr_command before it calls _vr_step.

# FILE: it gets the next step's standard output, and then a trailer that shows that nothing is missing.
_vr_capture() {
    _vr_captured=$1
}

# NAMES: true if sh would drop the variables with these names, as dash does. With no _vr_bash, the step then fails.
_vr_needs_bash() {
    case $(env _vr.kept=1 sh -c env) in *_vr.kept=1*) return 1 ;; esac
    _vr_bash=$(command -v bash) && return
    printf '[varroa] The sh on this node drops %s. Install bash there, or name a shell after "#!"\n' "$1" >&2
    exit 126
}

# RUN STEP OFFSET start|attach
_vr_step() {
    _vr_dir=$_vr_state/$1/$2
    _vr_work=${_vr_elsewhere:-$_vr_root/workspace/$1}
    if [ "$4" = start ] && [ ! -e "$_vr_dir/pid" ]; then
        _vr_need mkdir cat tail wc && _vr_try mkdir -p "$_vr_dir" "$_vr_work" || return
        if _vr_claim; then
            _vr_launch "$1/$2"
            return
        fi
        [ -s "$_vr_dir/pid" ] || _vr_nap # the shell that won may be writing it
        [ -s "$_vr_dir/pid" ] || _vr_fault "cannot write in $_vr_dir; is the disk full?" || return
    fi
    case $2 in */*) _vr_attach "$1/${2%/*}" "$3" ;; *) _vr_attach "$1" "$3" ;; esac
}

_vr_note_capture() {
    [ -z "$_vr_captured" ] || printf '%s\n' "$_vr_captured" >|"$_vr_dir/capture"
}

# Creating the pid file is the claim: only one shell can. Only then may it write the script, which another may be running.
_vr_claim() {
    umask 077
    set -C
    printf '' >>"$_vr_dir/out" && printf '%s %s\n' "$$" "$_vr_tag" >"$_vr_dir/pid" &&
        { { _vr_write_files && _vr_note_capture; } || { rm -f "$_vr_dir/pid" && false; }; }
    _vr_claimed=$?
    set +C
    umask "$_vr_umask"
    return "$_vr_claimed"
}

# PLACE
_vr_full() {
    _vr_fault "cannot store the build's output in $1; is the disk full?"
}

# RUN/STEP: the command runs in the foreground, since "&" would make it ignore SIGINT.
_vr_execute() {
    (
        trap - TERM
        _vr_mark started
        trap - PIPE
        [ -n "$_vr_captured" ] || exec 5>&1
        exec 2>&5 3>&- 4<&- 5>&-
        cd "$_vr_work" || exit 126
        export VARROA_STEP_COOKIE="$1" WORKSPACE="$_vr_work"
        _vr_command
    ) </dev/null
    _vr_code=$?
    [ -z "$_vr_captured" ] || printf '\n\036end of %s\n' "$1"
    # Now, in case no cell ever comes back to clean up.
    for _vr_file in "$_vr_dir"/secret-*; do
        [ -e "$_vr_file" ] && rm -f "$_vr_file"
    done
    echo "$_vr_code" >"$_vr_dir/exit"
    _vr_mark exited "$_vr_code"
}

# RUN/STEP: the command writes only to pipes, since ">/dev/stdout" would truncate a file. The follower
# waits for a line from the cell, so that a step that is over in milliseconds does not pay for tail.
_vr_launch() {
    _vr_mark begin
    { read -r _vr_said && exec tail -c +1 -f "$_vr_dir/out"; } <&4 &
    _vr_follower=$!
    if [ -z "$_vr_captured" ]; then
        _vr_execute "$1"
    else
        { _vr_execute "$1" | cat >"$_vr_captured" || _vr_full "$_vr_captured"; } 5>&1
    fi | cat >>"$_vr_dir/out"
    _vr_stored=$?
    _vr_unfollow
    [ "$_vr_stored" -ne 1 ] || _vr_full "$_vr_dir" || return
    _vr_report
}

# RUN OFFSET
_vr_attach() {
    _vr_mark begin
    _vr_mark started
    if _vr_leader_lives "$_vr_dir" && [ ! -s "$_vr_dir/exit" ]; then
        tail -c "+$(($2 + 1))" -f "$_vr_dir/out" &
        _vr_follower=$!
        # The cell answers each mark with a line when it is time to look again, so waiting forks nothing.
        while [ ! -s "$_vr_dir/exit" ] && kill -0 "$_vr_leader" && _vr_mark waiting; do
            read -r _vr_said <&4 || break
        done
        _vr_nap # the short drain that a background child gets
        _vr_unfollow
    fi
    _vr_await_capture || return
    _vr_tenths=0
    while [ -s "$_vr_dir/exit" ] && [ "$_vr_tenths" -lt 100 ] && _vr_only_recorders_remain "$1"; do
        _vr_nap
    done
    _vr_report
}

# A background child may keep the pipe open, so only the trailer shows that cat has stored it all.
_vr_await_capture() {
    [ -s "$_vr_dir/exit" ] && IFS= read -r _vr_captured <"$_vr_dir/capture" || return 0
    _vr_tenths=0
    until grep -q -e "end of ${_vr_dir#"$_vr_state"/}" "$_vr_captured"; do
        [ "$_vr_tenths" -lt 100 ] || _vr_full "$_vr_captured" || return
        _vr_nap
    done
}

# RUN: true if the build's processes are gone but its shell's own are not, so that cat is still
# storing the last output and will end by itself.
_vr_only_recorders_remain() {
    _vr_leader_lives "$_vr_dir" || return
    _vr_find x "$_vr_leader" x
    _vr_recorders=$_vr_found
    _vr_find "$_vr_leader" x "VARROA_STEP_COOKIE=$1/"
    _vr_sift "$_vr_recorders"
    [ "$_vr_found" = x ] && [ "$_vr_among" != x ]
}

# A follower dies with its link, and hours later its pid may be another process's.
_vr_unfollow() {
    if "$_vr_has_proc"; then
        read -r _vr_said <"/proc/$_vr_follower/stat" || return
        _vr_said=${_vr_said##*) ? }
    else
        _vr_said=$(ps -p "$_vr_follower" -o ppid= | awk '{ print $1 }')
    fi
    [ "${_vr_said%% *}" = "$$" ] && kill -KILL "$_vr_follower" && wait "$_vr_follower"
}

_vr_report() {
    _vr_length=0
    [ -s "$_vr_dir/out" ] && _vr_length=$(wc -c <"$_vr_dir/out")
    read -r _vr_code <"$_vr_dir/exit" || _vr_code=lost
    _vr_mark end "$_vr_code" "$((_vr_length))"
}

# FILE
_vr_measure() {
    _vr_mark size "$(wc -c <"$1")"
    _vr_mark finished
}

# OFFSET: whatever the follower had not sent.
_vr_rest() {
    tail -c "+$(($1 + 1))" "$_vr_dir/out"
    _vr_mark finished
}

# RUN STEP: a shell whose group still holds a build's processes must lead no other step.
_vr_forget() {
    if _vr_leader_lives "$_vr_state/$1/$2" && [ "$_vr_leader" = $$ ]; then
        _vr_find $$ x x
        [ "$_vr_found" = x ] || { _vr_mark refused && exit; } || exit
        echo spent >|"$_vr_state/$1/$2/pid"
    fi
    _vr_mark finished
}

# RUN MODE
_vr_survey() {
    _vr_need env && _vr_try mkdir -p "$_vr_state/$1" "$_vr_root/workspace/$1" || return
    [ -e "$_vr_root/.shared" ] || chmod "$2" "$_vr_root/workspace/$1"
    # shellcheck disable=SC3067 # every sh has it
    [ -O "$_vr_root/workspace/$1" ] || _vr_mark stranger
    printf '%s\000' "$_vr_root"
    env
    _vr_mark finished
}

# --- Files.

# include posix_files.sh
# include posix_checkout.sh
# include posix_caches.sh

# --- Containers.

_vr_ask_oom() {
    for _vr_file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
        while read -r _vr_said _vr_code; do
            [ "$_vr_said" = oom_kill ] && [ "$_vr_code" != 0 ] && _vr_mark oom "$_vr_code"
        done <"$_vr_file"
    done
    _vr_mark finished
}

# Becomes a connection to this machine's own engine.
_vr_dial() {
    _vr_tool=docker
    command -v docker >/dev/null || _vr_tool=podman
    command -v "$_vr_tool" >/dev/null || _vr_fault "neither docker nor podman is on the PATH" || return
    _vr_mark receiving
    _vr_fault "$("$_vr_tool" system dial-stdio 2>&1 <&4 >&3)"
    exit
}

# DIRECTORY: what a container wrote as root, a container can remove. Any local image with rm will do.
_vr_remove_as_root() {
    command -v podman >/dev/null && podman unshare rm -rf "$1" </dev/null >/dev/null && return
    for _vr_image in $(docker images -q </dev/null | head -n 20); do
        docker run --rm --network none --user 0 --entrypoint rm -v "$1:/workspace" "$_vr_image" -rf /workspace \
            </dev/null >/dev/null
        rm -rf "$1" && return
    done
}

# --- Stopping.

# STEP_DIRECTORY: sets _vr_leader. The tag proves that the pid has not gone to another process.
_vr_leader_lives() {
    _vr_leader=
    read -r _vr_leader _vr_leader_tag <"$1/pid" || return
    case $_vr_leader in '' | 0* | 1 | *[!0-9]*) _vr_leader= && return 1 ;; esac
    if [ "$_vr_leader_tag" = "$_vr_tag" ]; then
        return 0
    elif "$_vr_has_proc"; then
        grep -q -e "$_vr_leader_tag" "/proc/$_vr_leader/cmdline"
    else
        ps -p "$_vr_leader" -o args= | grep -q -e "$_vr_leader_tag"
    fi
}

# GROUPS PIDS VARIABLES, each an alternation: sets _vr_found to the live processes that are in one of
# the groups, are one of the pids or a child of one, or have a variable that starts so. Leaders are left out.
_vr_find() {
    if "$_vr_has_proc"; then
        # The numbers follow the last ")", since a program's name may hold anything.
        _vr_said=$(
            grep -lsE "(\\) [^Z] [0-9]+ ($1) |^($2) \\(.*\\) [^Z] |\\) [^Z] ($2) )[^)]*\$" /proc/[0-9]*/stat
            [ "$3" = x ] || LC_ALL=C exec grep -lsE "(^|[^[:print:]])($3)" /proc/[0-9]*/environ
        )
    else
        # Without a dash, "e" adds the environment on macOS, the BSDs and Linux alike.
        _vr_said=$(ps axeww -o pid= -o ppid= -o pgid= -o stat= -o command= |
            LC_ALL=C awk -v groups="^($1)\$" -v pids="^($2)\$" -v set="$3" '$1 ~ /^[0-9]+$/ && $4 !~ /^Z/ &&
                ($3 ~ groups || $1 ~ pids || $2 ~ pids || (set != "x" && $0 ~ " (" set ")")) { print $1 }')
    fi
    _vr_found=x
    for _vr_pid in $_vr_said; do
        _vr_pid=${_vr_pid#/proc/}
        _vr_pid=${_vr_pid%/*}
        case "|$_vr_found|$1|" in
        *"|$_vr_pid|"*) ;;
        *) kill -0 "$_vr_pid" && _vr_found="$_vr_found|$_vr_pid" ;;
        esac
    done
}

# LIST: parts _vr_found into the pids that are _vr_among those of the alternation, and those that stay.
_vr_sift() {
    _vr_left=$_vr_found
    _vr_found=x
    _vr_among=x
    while [ "$_vr_left" != x ]; do
        _vr_pid=${_vr_left##*|}
        _vr_left=${_vr_left%|*}
        case "|$1|" in
        *"|$_vr_pid|"*) _vr_among="$_vr_among|$_vr_pid" ;;
        *) _vr_found="$_vr_found|$_vr_pid" ;;
        esac
    done
}

# GROUPS PIDS VARIABLES: as _vr_find, with all their descendants.
_vr_find_trees() {
    _vr_tree=$2
    for _vr_depth in 1 2 3 4 5 6 7 8; do
        _vr_find "$1" "$_vr_tree" "$3"
        [ "$_vr_found" = "$_vr_tree" ] && break
        _vr_tree=$_vr_found
    done
}

# RUN: grows _vr_victims to the run's whole tree, and drops the dead and the daemons. False if none is left.
_vr_scan() {
    [ "$_vr_daemons" = x ] || { _vr_find_trees x "$_vr_daemons" x && _vr_daemons=$_vr_found; }
    _vr_find_trees "$_vr_groups" "$_vr_victims" "VARROA_STEP_COOKIE=$1/"
    _vr_sift "$_vr_daemons"
    _vr_victims=$_vr_found
    [ "$_vr_victims" != x ]
}

# Sets _vr_daemons to the victims that asked to stay, as one asks Jenkins. Their steps' shells stay with them,
# since a daemon would die of writing to a pipe that no cat reads.
_vr_find_daemons() {
    _vr_find x x 'JENKINS_NODE_COOKIE=|(BUILD_ID|JENKINS_SERVER_COOKIE)=[dD]ont[kK]ill[mM]e'
    _vr_sift "$_vr_victims"
    [ "$_vr_among" != x ] && _vr_daemons=$_vr_among${_vr_groups#x}
}

# SIGNAL SIGN LIST SPARED: signals each of an alternation's pids, or with the sign "-" its groups.
_vr_signal() {
    _vr_left=$3
    while [ "$_vr_left" != x ]; do
        _vr_pid=${_vr_left##*|}
        _vr_left=${_vr_left%|*}
        case "|$4|" in *"|$_vr_pid|"*) ;; *) kill "-$1" "$2$_vr_pid" ;; esac
    done
}

# RUN recent|old all|spare
_vr_end_processes() {
    _vr_groups=x
    _vr_victims=x
    _vr_daemons=x
    _vr_tenths=0
    for _vr_dir in "$_vr_state/$1"/* "$_vr_state/$1"/*/1; do
        if _vr_leader_lives "$_vr_dir" || { [ "$2" = recent ] && [ -n "$_vr_leader" ] && ! kill -0 "$_vr_leader"; }; then
            _vr_groups="$_vr_groups|$_vr_leader"
        fi
    done
    _vr_scan "$1" || return 0
    _vr_whole=$_vr_groups
    if [ "$3" = spare ] && _vr_find_daemons; then
        _vr_whole=x
        _vr_scan "$1" || return 0
    fi

    # Each process gets SIGTERM once, and what its handler starts is left alone until the grace ends.
    _vr_find "$_vr_whole" x x
    _vr_signal TERM - "$_vr_whole" x
    _vr_signal TERM '' "$_vr_victims" "$_vr_found"
    _vr_signal CONT '' "$_vr_victims" x
    while _vr_scan "$1" && [ "$_vr_tenths" -lt 120 ]; do
        if [ "$_vr_tenths" -ge 90 ]; then
            _vr_signal KILL - "$_vr_whole" "$$"
            _vr_signal KILL '' "$_vr_victims" x
        fi
        _vr_nap
    done
}

# RUN
_vr_stop() {
    _vr_end_processes "$1" recent all
    _vr_mark finished
}

# RUN recent|old
_vr_clean() {
    # Only a step that has ended may leave a daemon.
    for _vr_unended in "$_vr_state/$1"/*/pid "$_vr_state/$1"/*/1/pid; do
        [ -s "${_vr_unended%/*}/exit" ] || [ ! -e "$_vr_unended" ] && continue
        _vr_unended=${_vr_unended#"$_vr_state"/}
        _vr_end_processes "${_vr_unended%/*/pid}" "$2" all
    done
    _vr_end_processes "$1" "$2" spare
    if ! rm -rf "$_vr_root/workspace/$1" "${_vr_state:?}/$1"; then
        chmod -R u+rwX "$_vr_root/workspace/$1"
        rm -rf "$_vr_root/workspace/$1" || [ -h "$_vr_root/workspace/$1" ] || _vr_remove_as_root "$_vr_root/workspace/$1"
        # An empty directory is what makes the next check try again.
        _vr_try rm -rf "$_vr_root/workspace/$1" || { mkdir -p "$_vr_state/$1"; return; }
    fi
    # With a daemon in its group, this shell must lead no other step.
    case "|$_vr_daemons|" in *"|$$|"*) _vr_mark refused && exit ;; esac
    _vr_mark finished
}

_vr_mark ready
