#include "join.h"

#include "ctl/join_scripts.h"
#include "varroa/base/address.h"
#include "varroa/base/text.h"

void vr_join_append_powershell(GString *out, const char *word)
{
    g_string_append_c(out, '\'');
    for (const char *at = word; *at; at = g_utf8_next_char(at)) {
        gunichar each = g_utf8_get_char(at);
        /* PowerShell ends a string at a typographic quote too. */
        if (each == '\'' || (each >= 0x2018 && each <= 0x201b))
            g_string_append_unichar(out, each);
        g_string_append_unichar(out, each);
    }
    g_string_append_c(out, '\'');
}

/* remoteFS is not among them: the cell makes that directory, so no service manager ever parses it. */
static void append_values(GString *out, const VrJoin *join, const char *sigil,
                          void (*append_word)(GString *out, const char *word))
{
    g_autofree char *address = vr_host_port_format(join->door->host, join->door->port);
    const char *const values[][2] = {{"node", join->node},
                                     {"door", join->door->url},
                                     {"address", address},
                                     {"token", join->token},
                                     {"fingerprint", join->door->trust.fingerprint},
                                     {"digest", join->jar_digest}};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        g_string_append_printf(out, "%s%s=", sigil, values[i][0]);
        append_word(out, values[i][1] ?: "");
        g_string_append_c(out, '\n');
    }
}

/* The braces make a shell read all of it before it runs any, in case a paste is cut short. */
char *vr_join_command(const VrJoin *join)
{
    GString *out = g_string_new(NULL);
    if (vr_str_equal(join->os, "windows")) {
        g_string_append(out, "& {\n");
        append_values(out, join, "$", vr_join_append_powershell);
        g_string_append(out, VR_JOIN_WINDOWS "}\n");
    } else {
        /* A here-document, so that the token is in no process's arguments. */
        g_string_append(out, "sh -eu <<'VARROA_JOIN'\n{\n");
        append_values(out, join, "", vr_shell_append);
        g_string_append(out, vr_str_equal(join->os, "macos") ? VR_JOIN_MACOS : VR_JOIN_LINUX);
        g_string_append(out, VR_JOIN_POSIX "} </dev/null\nVARROA_JOIN\n");
    }
    return g_string_free(out, FALSE);
}
