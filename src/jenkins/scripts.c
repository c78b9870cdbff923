/* The Groovy that a controller is sent. What a team wrote reaches it only as base64. */
#include <string.h>

#include "jenkins/jenkins_scripts.h"
#include "jenkins_private.h"

#define LITERAL_BYTES 30000 /* a class file's constant holds at most 65535 */

const char *vr_fence_script(void)
{
    return VR_FENCE_SCRIPT;
}

static void append_text(GString *script, const char *text)
{
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    g_string_append(script, "text(''");
    for (size_t at = 0, length = strlen(encoded); at < length; at += LITERAL_BYTES)
        g_string_append_printf(script, ", '%.*s'", LITERAL_BYTES, encoded + at);
    g_string_append_c(script, ')');
}

char *vr_folder_script(const char *team, const json_t *folder)
{
    GString *script = g_string_new(VR_FOLDER_SCRIPT "\nprovide(");
    append_text(script, team);
    append_text(g_string_append(script, ", "), vr_json_text(folder, "uid"));
    g_string_append(script, ", [");
    size_t index;
    json_t *value;
    json_array_foreach (json_object_get(folder, "podClouds"), index, value)
        append_text(g_string_append(script, index > 0 ? ", " : ""), json_string_value(value));
    g_string_append(script, "], [");
    const char *job, *separator = "";
    json_object_foreach (json_object_get(folder, "jobs"), job, value) {
        append_text(g_string_append(g_string_append(script, separator), "["), job);
        append_text(g_string_append(script, ", "), json_string_value(value));
        g_string_append_c(script, ']');
        separator = ",\n";
    }
    return g_string_free(g_string_append(script, "])\n"), FALSE);
}
