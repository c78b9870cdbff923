# shellcheck shell=sh disable=SC2034,SC2154
# The systemd half of posix.sh: a system unit for root, and a user unit for anyone else.

command -v systemctl >/dev/null || { echo 'varroa: this machine has no systemd' >&2 && exit 1; }
# Without a locale, Java cannot open a path that is not ASCII.
export LANG="${LANG:-C.UTF-8}"
unit=varroa-agent-$node.service
if [ "$(id -u)" = 0 ]; then
    # User= is what gives a system unit its HOME.
    directory=/var/lib/varroa-agent/$node units=/etc/systemd/system
    scope=--system target=multi-user.target account=User=root
else
    directory=$HOME/.local/share/varroa-agent/$node units=${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user
    scope=--user target=default.target account=
    # su and sudo leave it unset.
    export XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-/run/user/$(id -u)}"
fi
log="journalctl $scope -u $unit"

install_service() {
    mkdir -p "$units"
    start=$(printf '%s\n' "$directory/start" | sed 's/[\\"]/\\&/g; s/[%$]/&&/g')
    # KillMode and OOMPolicy keep the agent's fate and its builds' apart.
    printf '%s\n' '[Unit]' "Description=Varroa agent for $node" 'After=network.target' \
        '[Service]' "ExecStart=/bin/sh \"$start\"" $account 'Restart=always' 'RestartSec=5' \
        'KillMode=process' 'OOMPolicy=continue' \
        '[Install]' "WantedBy=$target" >"$units/$unit"
    [ "$scope" = --system ] || loginctl enable-linger "$(id -u)" ||
        echo "varroa: the agent will stop when you log out; as root, run: loginctl enable-linger $(id -u)" >&2
    { systemctl "$scope" daemon-reload && systemctl "$scope" enable "$unit" && systemctl "$scope" restart "$unit"; } ||
        fail "systemd did not start $unit; run this in a login session of its user, or as root"
}
