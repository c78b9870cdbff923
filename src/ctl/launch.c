#include "launch.h"

#include <stdio.h>
#include <string.h>

#include "join.h"
#include "output.h"
#include "varroa/base/address.h"
#include "varroa/base/text.h"
#include "varroa/model/runner.h"
#include "varroa/node/agent_jar.h"

bool vr_launch_check_flags(const VrArgs *args, GError **error)
{
    const char *os = vr_args_get(args, "os");
    g_autoptr(VrEndpoint) door =
        vr_endpoint_new(vr_args_get(args, "door") ?: "http://localhost", NULL, error);
    if (!door)
        return false;
    return !os || g_strv_contains((const char *[]){"linux", "macos", "windows", NULL}, os) ||
           vr_fail(error, VR_ERROR_USAGE, "--os must be linux, macos or windows");
}

/* The door that @runner should dial, with the CA that it should pin. */
static VrEndpoint *find_door(VrSession *session, const json_t *runner, GError **error)
{
    if (!vr_runner_is_inbound(runner)) {
        vr_fail(error, VR_ERROR_INVALID,
                "only an inbound runner has a launch command; the cell dials an ssh runner");
        return NULL;
    }
    if (!vr_json_str(runner, "status.token")) {
        vr_fail(error, VR_ERROR_FORBIDDEN, "only an admin of the runner's team may see its token");
        return NULL;
    }
    const json_t *info = vr_session_info(session, error);
    if (!info)
        return NULL;
    const json_t *door = json_object_get(info, "door");
    g_autoptr(VrEndpoint) named = vr_args_has(session->args, "door")
                                      ? vr_endpoint_new(vr_args_get(session->args, "door"), NULL, NULL)
                                      : NULL;
    if (named) {
        const json_t *doors = json_object_get(info, "doors");
        door = vr_str_equal(named->url, session->api->endpoint->url) ? info : NULL;
        for (size_t i = 0; i < json_array_size(doors); i++)
            door = vr_str_equal(vr_json_str(json_array_get(doors, i), "url"), named->url)
                       ? json_array_get(doors, i)
                       : door;
    }
    const char *url = named ? named->url : vr_json_str(door, "url") ?: session->api->endpoint->url;
    bool secure = vr_str_equal(g_uri_peek_scheme(url), "https");
    return vr_endpoint_new(url, &(VrTrust){.fingerprint = secure ? vr_json_str(door, "caFingerprint") : NULL},
                           error);
}

static void warn_of_door(const VrSession *session, const VrEndpoint *door)
{
    if (!vr_json_bool(session->info, "door.running"))
        vr_note("No door is running; start one with: varroa serve --role door");
    else if (vr_host_is_loopback(door->host))
        vr_note("That address works only on the server's own machine. For others, serve with --listen and "
                "--public-url.");
}

/* Of the jar that the server's own cell serves, or if its cells run apart, of this program's. */
static char *jar_digest(VrSession *session)
{
    g_auto(VrResponse) response = {0};
    VrFetchSpec spec = vr_api_spec(session->api, "GET", VR_AGENT_JAR_PATH);
    vr_fetch_wait(session->api->http, &spec, &response);
    g_autoptr(GBytes) jar =
        vr_api_check(&response, NULL) ? g_bytes_new(response.body->data, response.body->len) : vr_agent_jar();
    g_autofree char *digest = jar ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, jar) : NULL;
    return digest ? g_strconcat("sha256:", digest, NULL) : NULL;
}

static void print_installer(VrSession *session, const json_t *runner, const VrEndpoint *door)
{
    g_autofree char *digest = door->trust.fingerprint ? NULL : jar_digest(session);
    g_autofree char *command = vr_join_command(&(VrJoin){.os = vr_args_get(session->args, "os"),
                                                         .node = vr_json_text(runner, "status.nodeName"),
                                                         .token = vr_json_text(runner, "status.token"),
                                                         .door = door,
                                                         .jar_digest = digest});
    fputs(command, stdout);
}

static bool is_plain(const char *word)
{
    return *word && !word[strspn(word, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-./:")];
}

static void print_word(const char *word, bool powershell)
{
    g_autoptr(GString) quoted = g_string_new(" ");
    if (powershell && !is_plain(word))
        vr_join_append_powershell(quoted, word);
    else
        vr_shell_append(quoted, word);
    fputs(quoted->str, stdout);
}

static bool is_on_jenkins(const json_t *runner)
{
    return vr_json_at(runner, "status.jenkinsUrl") != NULL;
}

static void print_agent(const char *program, const json_t *runner, const VrEndpoint *door, bool powershell)
{
    const char *token = vr_json_text(runner, "status.token"),
               *fingerprint = is_on_jenkins(runner) ? NULL : door->trust.fingerprint;
    g_autofree char *url = g_strdup_printf("%s/runners/%s/", door->url, token);
    const char *words[] = {"-url",
                           url,
                           "-name",
                           vr_json_text(runner, "status.nodeName"),
                           "-secret",
                           token,
                           "-webSocket",
                           "-workDir",
                           vr_json_text(runner, "spec.remoteFS"),
                           fingerprint ? "-caFingerprint" : NULL,
                           fingerprint,
                           NULL};
    fputs(program, stdout);
    for (const char **word = words; *word; word++)
        print_word(*word, powershell);
    /* Jenkins' agent knows no fingerprints, and takes a private CA only as text. */
    if (is_on_jenkins(runner) && door->trust.fingerprint)
        fputs(powershell ? " -cert (Get-Content -Raw ca.pem)"
                         : " -cert \"$(openssl x509 -inform der -in ca.cer)\"",
              stdout);
    putchar('\n');
}

static const char *key_pin_of(const json_t *info, const VrEndpoint *door)
{
    size_t index;
    json_t *known;
    json_array_foreach (door->trust.fingerprint ? json_object_get(info, "doors") : NULL, index, known) {
        if (vr_str_equal(vr_json_str(known, "caFingerprint"), door->trust.fingerprint))
            return vr_json_str(known, "keyPin");
    }
    return NULL;
}

static void print_download(const json_t *info, const VrEndpoint *door, const char *file, const char *page,
                           bool powershell)
{
    g_autofree char *url = g_strconcat(door->url, "/runners/", page, NULL);
    /* In Windows PowerShell, plain "curl" is another command. */
    printf("  curl%s -fsSL -o %s", powershell ? ".exe" : "", file);
    if (is_plain(url))
        printf(" \"%s\"", url);
    else
        print_word(url, powershell);
    /* curl does not know the door's CA. It checks a pin even with -k, and before it sends the token. */
    if (key_pin_of(info, door)) {
        fputs(" -k --pinnedpubkey", stdout);
        print_word(key_pin_of(info, door), powershell);
    }
    putchar('\n');
}

static void print_jar_commands(const json_t *info, const json_t *runner, const VrEndpoint *door,
                               bool powershell)
{
    g_autofree char *jar = g_strconcat(vr_json_text(runner, "status.token"), VR_AGENT_JAR_PATH, NULL);
    print_download(info, door, "agent.jar", jar, powershell);
    if (is_on_jenkins(runner) && door->trust.fingerprint) {
        print_download(info, door, "ca.cer", "ca.cer", powershell);
        if (powershell)
            puts("  certutil -f -encode ca.cer ca.pem");
    }
    print_agent("  java -jar agent.jar", runner, door, powershell);
}

static void note_no_installer(const VrSession *session, const json_t *runner)
{
    if (is_on_jenkins(runner) && vr_args_has(session->args, "os"))
        vr_note("Only an embedded cell's agent has an installer, and this runner is on a Jenkins cell: %s",
                vr_json_text(runner, "status.jenkinsUrl"));
}

bool vr_launch_print_command(VrSession *session, const json_t *runner, GError **error)
{
    g_autoptr(VrEndpoint) door = find_door(session, runner, error);
    if (!door)
        return false;
    if (is_on_jenkins(runner))
        print_jar_commands(session->info, runner, door,
                           vr_str_equal(vr_args_get(session->args, "os"), "windows"));
    else if (vr_args_has(session->args, "os"))
        print_installer(session, runner, door);
    else
        print_agent("varroa agent", runner, door, false);
    note_no_installer(session, runner);
    warn_of_door(session, door);
    return true;
}

bool vr_launch_print_choices(VrSession *session, const json_t *runner, GError **error)
{
    g_autoptr(VrEndpoint) door = find_door(session, runner, error);
    if (!door)
        return false;
    const char *os = vr_args_get(session->args, "os");
    bool powershell = vr_str_equal(os, "windows");
    if (!is_on_jenkins(runner) && (!os || vr_str_equal(os, "linux"))) {
        print_agent("\nOn the machine, run:\n\n  varroa agent", runner, door, false);
        puts("\nOr, with only Java:\n");
    } else {
        puts("\nOn the machine, run:\n");
    }
    print_jar_commands(session->info, runner, door, powershell);
    if (is_on_jenkins(runner)) {
        putchar('\n');
        note_no_installer(session, runner);
    } else if (os) {
        printf("\nOr, to install the agent as a service, paste this into %s, as the user who will run "
               "builds:\n\n",
               powershell ? "PowerShell" : "a shell");
        print_installer(session, runner, door);
        putchar('\n');
    } else {
        printf("\nTo install the agent as a service: varroactl runner command %s --os linux|macos|windows\n",
               vr_object_name(runner));
    }
    warn_of_door(session, door);
    return true;
}
