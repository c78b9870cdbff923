# shellcheck shell=sh disable=SC2154
# The launchd half of posix.sh: a LaunchAgent, or for root, who has no login session, a LaunchDaemon.

command -v launchctl >/dev/null || { echo 'varroa: this machine has no launchd' >&2 && exit 1; }
label=dev.varroa.agent.$node
if [ "$(id -u)" = 0 ]; then
    library=/Library plists=/Library/LaunchDaemons domain=system
    # UserName is what gives a daemon its HOME.
    account='<key>UserName</key><string>root</string>'
    echo 'varroa: as root, builds get no login session, which Xcode needs; for that, run this as the build user' >&2
else
    library=$HOME/Library plists=$HOME/Library/LaunchAgents domain=gui/$(id -u) account=
fi
directory="$library/Application Support/varroa-agent/$node"
log=$directory/agent.log

xml_string() {
    printf '<string>%s</string>' "$(printf '%s\n' "$1" | sed 's/&/\&amp;/g; s/</\&lt;/g; s/>/\&gt;/g')"
}

install_service() {
    mkdir -p "$plists"
    # Unless it is Interactive, launchd throttles a job, and so its builds.
    printf '%s\n' '<?xml version="1.0" encoding="UTF-8"?>' '<plist version="1.0"><dict>' \
        "<key>Label</key>$(xml_string "$label")$account" \
        "<key>ProgramArguments</key><array>$(xml_string /bin/sh)$(xml_string "$directory/start")</array>" \
        "<key>StandardErrorPath</key>$(xml_string "$log")" \
        '<key>RunAtLoad</key><true/><key>KeepAlive</key><true/><key>AbandonProcessGroup</key><true/>' \
        '<key>ProcessType</key><string>Interactive</string>' '</dict></plist>' >"$plists/$label.plist"
    if launchctl print "$domain" >/dev/null 2>&1; then
        launchctl bootout "$domain/$label" 2>/dev/null || true
        launchctl enable "$domain/$label"
        # bootout returns before the old job has gone.
        for _ in 1 2 3 4 5 6 7 8 9 10; do
            launchctl bootstrap "$domain" "$plists/$label.plist" 2>launchctl.log && return
            sleep 1
        done
        fail "launchd did not start $label: $(head -n 1 launchctl.log)"
    fi
    echo 'varroa: the agent starts once this user logs in at the screen, or through Screen Sharing' >&2
}
