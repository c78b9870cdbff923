# shellcheck shell=sh disable=SC2154
# Installs an agent. Before this come the values that join.c sets, and then linux.sh or macos.sh, which
# give $directory and install_service. Nothing here may start a history expansion when it is pasted.

fail() {
    printf 'varroa: %s\n' "$*" >&2
    exit 1
}

quote() {
    printf "'%s'" "$(printf '%s\n' "$1" | sed "s/'/'\\\\''/g")"
}

has_digest() {
    [ "sha256:$({ sha256sum || shasum -a 256; } <"$1" 2>/dev/null | cut -c 1-64)" = "$2" ]
}

# URL FILE CURL_OPTION...: the URL goes through a pipe, since it may hold the token.
fetch() {
    url=$1 file=$2
    shift 2
    status=$(printf 'url = %s\n' "$url" | curl -q -gpsS -m 120 -K - -o "$file" -w '%{http_code}' "$@" 2>curl.log) ||
        return
    [ "$status" = 200 ] || fail "$door answered $status: $(head -n 1 "$file" | tr -cd ' -~' | cut -c 1-200)"
}

fetch_with_ca() {
    # Unverified, so it carries no token, and is trusted only for its fingerprint.
    fetch "$door/runners/ca.cer" ca.cer -k || return
    has_digest ca.cer "$fingerprint" || fail "the certificate of $door does not match the CA fingerprint"
    printf -- '-----BEGIN CERTIFICATE-----\n%s\n-----END CERTIFICATE-----\n' \
        "$(base64 <ca.cer | tr -d '\n' | fold -w 64)" >ca.crt
    # --capath displaces the system's authorities. Like the agent, accept the pinned CA under any host name:
    # every certificate that it signs names localhost.
    set -- agent.jar --cacert ca.crt --capath .
    fetch "$door$jar" "$@" || { [ $? = 60 ] && fetch "https://localhost$jar" "$@" --connect-to "::$address"; }
}

fetch_jar() {
    jar=/runners/$token/jnlpJars/agent.jar
    java -version 2>/dev/null || fail "this machine needs varroa, or Java 8 or later, on its PATH"
    command -v curl >/dev/null || fail "this machine needs curl to fetch agent.jar"
    if [ -n "$fingerprint" ]; then fetch_with_ca; else fetch "$door$jar" agent.jar; fi ||
        fail "cannot fetch agent.jar from $door: $(head -n 1 curl.log)"
    [ -n "$fingerprint" ] || has_digest agent.jar "$digest" ||
        fail "agent.jar does not have the pinned digest; print this command again, with the server's own varroactl"
    java -jar agent.jar -version >/dev/null || fail "this Java cannot run agent.jar"
}

# A service starts with next to no environment.
print_start_script() {
    for name in PATH LANG JAVA_HOME http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY; do
        if value=$(printenv "$name"); then printf 'export %s=%s\n' "$name" "$(quote "$value")"; fi
    done
    printf 'cd\nexec'
    for word in "$@" -url "$door" -secret "@$directory/token" -name "$node" ${fingerprint:+-caFingerprint} \
        ${fingerprint:+"$fingerprint"}; do
        printf ' %s' "$(quote "$word")"
    done
    echo
}

umask 022
mkdir -p "$directory"
chmod 700 "$directory"
# An agent that is already installed stays as it is until everything has been checked.
staging=$(mktemp -d "$directory/new.XXXXXX")
trap 'rm -rf "$staging"' EXIT
cd "$staging" || exit
umask 077
if varroa agent --help >/dev/null 2>&1; then
    print_start_script varroa agent >start
else
    fetch_jar
    print_start_script java -jar "$directory/agent.jar" >start
    mv -f agent.jar ..
fi
printf '%s\n' "$token" >token
mv -f token start ..
umask 022
install_service
printf 'The agent for %s is installed, and runs builds as %s.\nIts log: %s\n' "$node" "$(id -un)" "$log"
