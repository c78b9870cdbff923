#!/bin/sh
# Looks after Varroa's server on one Debian or Ubuntu machine. With --package, it needs no checkout.
set -eu
PATH=$PATH:/usr/sbin:/sbin
data=/var/lib/varroa
config=/etc/varroa/server.yaml
newline='
'

usage() {
    cat <<END
Usage, as root:
  install.sh install [--package FILE.deb] [--docker] [SETTING...]
      Installs or upgrades, starts the server, and prints how to sign in. Without --package, builds this checkout.
      --docker installs Docker if it is missing and lets the server use it, which is as good as root.
      A SETTING is --public-url, or an --oidc-, --ldap-, --sso- or --id-token- flag of "varroa serve". It is kept in
      $config, and a file that it names is copied beside that.
  install.sh status
  install.sh logs [JOURNALCTL_OPTION...]
  install.sh uninstall [--purge]
      Keeps the data and the settings, unless --purge is given.
  install.sh --kubernetes ...
      The same on Kubernetes, from a checkout; add --help.
END
}

misused() {
    usage >&2
    exit 2
}

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

check_system() {
    [ "$(id -u)" -eq 0 ] || fail "this needs root; run it through sudo"
    command -v apt-get >/dev/null || fail "this is not Debian or Ubuntu; use the container image, or meson install"
    [ -d /run/systemd/system ] || fail "systemd is not running here; use the container image, or run: varroa serve"
}

# MEMORY_MIB DISK_MIB
check_resources() {
    memory=$(awk '$1 == "MemTotal:" { print int($2 / 1024) }' /proc/meminfo)
    [ "$memory" -ge "$1" ] || fail "this machine has $memory MiB of memory, and needs $1"
    place=$data
    [ -d "$place" ] || place=/var/lib
    disk=$(df -Pm "$place" | awk 'NR == 2 { print $4 }')
    [ "$disk" -ge "$2" ] || fail "$place has $disk MiB free, and needs $2"
    # Settings that exist may name any port, and then the server's own complaint is shown.
    if [ ! -e "$config" ] && grep -qsE "^ *[0-9]+: [0-9A-F]+:$(printf %04X 7420) [0-9A-F:]+ 0A " /proc/net/tcp /proc/net/tcp6; then
        fail "port 7420 is in use; free it, or write \"listen: 0.0.0.0:PORT\" in $config"
    fi
}

is_installed() {
    [ "$(dpkg-query -W -f '${db:Status-Status}' varroa 2>/dev/null)" = installed ]
}

apt_install() {
    set -- install -y -qq --no-install-recommends --reinstall --allow-downgrades "$@"
    # A machine that has every dependency needs no network.
    [ "$(apt-get --simulate "$@" 2>/dev/null | awk '$1 == "Inst" { print $2 }')" = varroa ] || apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get "$@"
}

start_docker() {
    command -v dockerd >/dev/null || apt_install docker.io apparmor
    systemctl start docker.service || fail "Docker did not start; see \"journalctl -u docker\", or leave out --docker"
}

health() {
    varroa health --config "$config" --data-dir "$data"
}

# FLAG VALUE. Adds a line of the two to $settings.
note_setting() {
    case $1 in *[!a-z-]*) misused ;; esac
    case $2 in '' | *"$newline"*) fail "--$1 needs a value, on one line" ;; esac
    case $1 in *-file) if [ ! -f "$2" ] || [ ! -r "$2" ]; then fail "--$1: there is no file $2"; fi ;; esac
    settings="$settings$1 $2$newline"
}

# FLAG. Prints its line of YAML, and copies its file.
print_setting() {
    values=$(printf %s "$settings" | sed -n "s/^$1 //p")
    case $1 in
    oidc-skip-userinfo | ldap-active-directory) echo "$1: true" && return ;;
    *-file)
        install -m 640 -g varroa "$values" "$saved/new"
        values=${config%/*}/${1%-file}
        mv "$saved/new" "$values"
        ;;
    esac
    list=$(printf '%s\n' "$values" | sed "s/'/''/g; s/.*/'&'/" | paste -sd ,)
    case $values in *"$newline"*) list="[$list]" ;; esac
    printf '%s: %s\n' "$1" "$list"
}

# Each takes the place of its flag's entry, with the lines that go on from that. The old files wait in $saved.
apply_settings() {
    saved=$(mktemp -d)
    cp -a "${config%/*}/." "$saved/old"
    for flag in $(printf %s "$settings" | cut -d ' ' -f 1 | sort -u); do
        awk -v key="$flag:" '/^[^ \t#-]/ { drop = index($0, key) == 1 } !drop || /^#/' "$config" >"$saved/config"
        print_setting "$flag" >>"$saved/config"
        cat "$saved/config" >"$config"
    done
}

wait_until_ready() {
    for _ in $(seq 120); do
        if health >/dev/null 2>&1; then return; fi
        systemctl is-active --quiet varroa.service || break
        sleep 1
    done
    journalctl --no-pager -n 15 -u varroa.service >&2
    if [ -n "$saved" ]; then
        cp -a "$saved/old/." "${config%/*}"
        systemctl restart varroa.service || true
        fail "the server did not start with these settings, so it has its old ones again; its log is above"
    fi
    fail "the server did not start; its log is above"
}

print_credentials() {
    facts=$(health)
    url=$(echo "$facts" | sed -n 's/^URL: //p')
    fingerprint=$(echo "$facts" | sed -n 's/^CA fingerprint: //p')
    printf '\nVarroa is running. Its settings are in %s.\n%s\n' "$config" "$facts"
    if [ -e "$data/admin.token" ]; then
        echo "Admin token: $(cat "$data/admin.token")"
    else
        echo "The admin token has been moved away. For a new one: varroa admin-token --reset --data-dir $data"
    fi
    printf '\nSign in with:\n  sudo cat %s | varroactl login %s%s\n' "$data/admin.token" "$url" \
        "${fingerprint:+ --ca-fingerprint $fingerprint}"
}

install_server() {
    package='' docker='' settings='' copy='' saved=''
    trap 'rm -rf "$copy" "$saved"' EXIT
    while [ $# -gt 0 ]; do
        case $1 in
        --package) if [ -n "${2:-}" ]; then package=$2 && shift; else misused; fi ;;
        --docker) docker=yes ;;
        --oidc-skip-userinfo | --ldap-active-directory) note_setting "${1#--}" true ;;
        --public-url | --oidc-* | --ldap-* | --sso-* | --id-token-*) note_setting "${1#--}" "${2:-}" && shift ;;
        *) misused ;;
        esac
        shift
    done
    check_system
    # systemd and the shell both look there first, so the package would never run.
    for file in /usr/local/bin/varroa /usr/local/lib/systemd/system/varroa.service; do
        [ ! -e "$file" ] || fail "$file would hide the package's; remove it, as with: ninja -C build uninstall"
    done
    if [ -n "$package" ]; then
        check_resources 400 1024
    else
        checkout=$(dirname "$0")/..
        [ -x "$checkout/deploy/package" ] || fail "this is not a checkout; name a .deb with --package"
        check_resources 900 2048
        package=$("$checkout/deploy/package" build-package) || package=
        # Or the checkout's owner could not delete it.
        [ ! -d "$checkout/build-package" ] || chown -hR --reference="$checkout" "$checkout/build-package"
        [ -n "$package" ] || fail "the package could not be built, as said above; it needs Debian 12, Ubuntu 24.04 or later"
    fi
    [ "$(dpkg-deb --field "$package" Package 2>/dev/null)" = varroa ] || fail "$package is not Varroa's .deb"

    # Installing restarts the server, which would drop every runner's link for nothing.
    if is_installed && [ -z "$(dpkg --verify varroa | grep -v ' /usr/share/' || true)" ] &&
        [ "$(dpkg-query --control-show varroa md5sums)" = "$(dpkg-deb --info "$package" md5sums)" ]; then
        echo "This package is already installed."
    else
        # apt takes a file only by a path that ends in .deb, and reads it as a user of its own.
        copy=$(mktemp -d)
        chmod 755 "$copy"
        install -m 644 "$package" "$copy/varroa.deb"
        apt_install "$copy/varroa.deb"
    fi
    systemd-sysusers varroa.conf
    systemd-tmpfiles --create varroa.conf

    start=start
    if [ -n "$settings" ]; then
        apply_settings
        start=restart
    fi
    if [ -n "$docker" ]; then
        start_docker
        if ! id -nG varroa | tr ' ' '\n' | grep -qx docker; then
            usermod --append --groups docker varroa
            start=restart
        fi
    fi
    systemctl enable --quiet varroa.service
    systemctl "$start" varroa.service || true
    wait_until_ready
    print_credentials
}

show_status() {
    [ $# -eq 0 ] || misused
    check_system
    is_installed || fail "Varroa is not installed"
    echo "$(varroa version) is $(systemctl is-active varroa.service)."
    health
}

show_logs() {
    check_system
    [ $# -gt 0 ] || set -- -n 200 --no-pager
    exec journalctl -u varroa.service "$@"
}

uninstall_server() {
    case $* in '' | --purge) ;; *) misused ;; esac
    check_system
    if [ $# -eq 0 ]; then
        ! is_installed || dpkg --remove varroa
        echo "Varroa is removed. $data and /etc/varroa are kept; \"uninstall --purge\" deletes them."
        return
    fi
    dpkg --purge varroa
    ! systemctl is-active --quiet varroa.service || fail "a Varroa that is not from the package still uses $data"
    # Builds outlive their agent, and would keep its user from being deleted.
    systemctl kill --signal=KILL varroa-agent.service 2>/dev/null || true
    for directory in "$data" /var/lib/varroa-builds; do
        [ ! -d "$directory" ] || find "$directory/" -xdev -mindepth 1 -delete
        rmdir "$directory" 2>/dev/null || true # it may be a mount point
    done
    for user in varroa varroa-builds; do
        ! getent passwd "$user" >/dev/null || userdel "$user"
    done
    echo "Varroa is removed, with its data and settings."
}

case " $* " in *" --kubernetes "*)
    other=$(dirname "$0")/kubernetes/install
    [ -x "$other" ] || fail "--kubernetes needs a checkout, for its Helm chart"
    exec "$other" "$@"
    ;;
esac

verb=${1:-}
[ $# -eq 0 ] || shift
case $verb in
install) install_server "$@" ;;
status) show_status "$@" ;;
logs) show_logs "$@" ;;
uninstall) uninstall_server "$@" ;;
-h | --help) usage ;;
*) misused ;;
esac
