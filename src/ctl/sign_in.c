#include "sign_in.h"

#include <stdio.h>
#include <unistd.h>

#include "output.h"
#include "varroa/base/credential.h"
#include "varroa/base/file.h"
#include "varroa/base/spawn.h"
#include "varroa/base/text.h"

#define POLL_US (G_USEC_PER_SEC / 2)
#define MAX_FAILED_POLLS 20

static char *prompt_for(const char *what)
{
    g_autofree char *prompt = g_strconcat(what, ": ", NULL);
    return vr_credential_clean(getpass(prompt) ?: "", -1);
}

static char *read_password(const char *file, const char *flag, const char *prompt, GError **error)
{
    if (file)
        return vr_file_read_line(file, error);
    if (!isatty(STDIN_FILENO)) {
        vr_fail(error, VR_ERROR_USAGE, "--%s FILE is required, since there is no terminal to ask on", flag);
        return NULL;
    }
    char *password = prompt_for(prompt);
    char *repeat = g_str_has_prefix(prompt, "New") ? prompt_for("The same again") : g_strdup(password);
    if (!vr_str_equal(password, repeat)) {
        vr_fail(error, VR_ERROR_INVALID, "the two differ; nothing was changed");
        vr_secret_free(g_steal_pointer(&password));
    }
    vr_secret_free(repeat);
    return password;
}

bool vr_password_ask(const VrArgs *args, const char *flag, const char *prompt, json_t *request,
                     const char *key, GError **error)
{
    char *password = read_password(vr_args_get(args, flag), flag, prompt, error);
    if (!password)
        return false;
    bool is_text = g_utf8_validate(password, -1, NULL);
    vr_json_put_str(request, key, password);
    vr_secret_free(password);
    return is_text || vr_fail(error, VR_ERROR_INVALID, "the password is not UTF-8; save it as that");
}

char *vr_roles_text(const json_t *user)
{
    bool is_admin =
        vr_json_bool(user, "serverAdmin") || vr_str_equal(vr_json_str(user, "role"), "server-admin");
    GString *text = g_string_new(is_admin ? "server-admin" : "");
    size_t index;
    json_t *team;
    json_array_foreach (vr_json_at(user, "teams"), index, team)
        g_string_append_printf(text, "%s%s:%s", text->len ? "," : "", vr_json_text(team, "name"),
                               vr_json_text(team, "role"));
    return g_string_free(text, FALSE);
}

static char *sign_in_with_password(const VrArgs *args, VrApi *api, GError **error)
{
    json_auto_t *request = json_pack("{sb}", "token", true);
    vr_json_put_str(request, "name", vr_args_get(args, "user"));
    vr_json_put_str(request, "provider", vr_args_get(args, "provider"));
    if (!vr_password_ask(args, "password-file", "Password", request, "password", error))
        return NULL;
    json_auto_t *token = vr_api_call(api, "POST", "/api/v1/signin/password", request, error);
    return token ? g_strdup(vr_json_text(token, "token")) : NULL;
}

/* Without a display, xdg-open would take the terminal for a text browser. */
static void open_browser(const char *url)
{
    bool has_display = vr_session_variable("DISPLAY") || vr_session_variable("WAYLAND_DISPLAY");
    const char *program = vr_session_variable("BROWSER") ?: has_display ? "xdg-open" : NULL;
    if (program)
        vr_spawn(&(VrSpawn){.argv = (const char *[]){program, url, NULL},
                            .input = -1,
                            .output = -1,
                            .error_output = -1,
                            .new_session = true},
                 NULL);
}

/* The server ends the wait, when the code expires. */
static char *await_approval(VrApi *api, const json_t *device, GError **error)
{
    json_auto_t *request =
        json_pack("{ss ss}", "code", vr_json_text(device, "code"), "secret", vr_json_text(device, "secret"));
    for (unsigned failures = 0;; g_usleep(POLL_US)) {
        g_autoptr(GError) fault = NULL;
        json_auto_t *answer = vr_api_call(api, "POST", "/api/v1/signin/device/token", request, &fault);
        if (vr_json_str(answer, "token"))
            return g_strdup(vr_json_str(answer, "token"));
        failures = fault ? failures + 1 : 0;
        if (fault && (fault->code != VR_ERROR_UNAVAILABLE || failures > MAX_FAILED_POLLS)) {
            g_propagate_error(error, g_steal_pointer(&fault));
            return NULL;
        }
    }
}

static char *sign_in_with_browser(const VrArgs *args, VrApi *api, GError **error)
{
    g_autofree char *name = g_strconcat("varroactl on ", g_get_host_name(), NULL);
    json_auto_t *request = json_object();
    vr_json_put_str(request, "name", name);
    json_auto_t *device = vr_api_call(api, "POST", "/api/v1/signin/device", request, error);
    if (!device)
        return NULL;
    /* A provider sends the browser back to the server's public address, so it must begin there. */
    const char *root = vr_json_str(device, "url");
    g_autoptr(VrEndpoint) public = root ? vr_endpoint_new(root, NULL, NULL) : NULL;
    g_autofree char *code = g_uri_escape_string(vr_json_text(device, "code"), NULL, FALSE);
    g_autofree char *url = g_strconcat((public ?: api->endpoint)->url, "/device?code=", code, NULL);
    vr_note("To sign in, open this in a browser, on any machine:");
    fprintf(stderr, "  %s\n", url);
    vr_note("Check that the page shows the code %s. To paste a token instead, use: --token-file -", code);
    if (!vr_args_has(args, "no-browser"))
        open_browser(url);
    return await_approval(api, device, error);
}

bool vr_server_has_users(VrApi *api)
{
    json_auto_t *ways = vr_api_call(api, "GET", "/api/v1/signin", NULL, NULL);
    return vr_json_bool(ways, "passwords") || json_array_size(vr_json_at(ways, "providers")) > 0;
}

static char *read_token(const char *file, GError **error)
{
    return vr_str_equal(file, "-") && isatty(STDIN_FILENO) ? prompt_for("Token")
                                                           : vr_file_read_line(file, error);
}

char *vr_sign_in(const VrArgs *args, VrEndpoint *endpoint, GError **error)
{
    const char *file = vr_args_get(args, "token-file"), *variable = vr_session_variable("VARROACTL_API_KEY");
    bool by_password = vr_args_has(args, "user");
    bool by_browser = vr_args_has(args, "browser") || vr_args_has(args, "no-browser");
    if (by_password + by_browser + (file != NULL) > 1 ||
        (!by_password && (vr_args_has(args, "password-file") || vr_args_has(args, "provider")))) {
        vr_fail(error, VR_ERROR_USAGE,
                "choose one of --browser, --no-browser, --token-file, and --user with its password");
        return NULL;
    }
    g_autoptr(VrApi) api = vr_api_new(NULL, endpoint, "");
    if (by_password)
        return sign_in_with_password(args, api, error);
    if (by_browser)
        return sign_in_with_browser(args, api, error);
    if (file)
        return read_token(file, error);
    if (variable)
        return vr_credential_clean(variable, -1);
    if (isatty(STDIN_FILENO))
        return vr_server_has_users(api) ? sign_in_with_browser(args, api, error) : prompt_for("Token");
    g_autoptr(GError) fault = NULL;
    char *piped = read_token("-", &fault);
    if (piped && *piped)
        return piped;
    if (!vr_server_has_users(api)) {
        if (fault)
            g_propagate_error(error, g_steal_pointer(&fault));
        return piped;
    }
    g_free(piped);
    return sign_in_with_browser(args, api, error);
}
