/* The cell's side of posix.sh. */
#include "dialect.h"
#include "posix_script.h"
#include "varroa/base/crypto.h"
#include "varroa/base/text.h"
#include "varroa/model/names.h"

static VrProcess *start(VrLink *link, const char *program, const char *tag, bool urgent,
                        const VrProcessHandlers *handlers, void *data)
{
    /* PowerShell has an "exec" too, outside Windows. The comma is a syntax error there, and nowhere else. */
    return link->driver->start(link, (const char *[]){program, "-s", tag, ",", NULL}, urgent, handlers, data);
}

static char *greeting(const char *tag)
{
    return g_strdup(VR_POSIX_SCRIPT);
}

static void append_call(GString *script, const char *const *call)
{
    g_autofree char *line = vr_shell_join(call);
    g_string_append_printf(script, "_vr_%s\n", line);
}

/* Text for printf's format, which is how any bytes get into a file without a program's help. */
static void append_printf_literal(GString *script, GBytes *content)
{
    gsize length;
    const guchar *bytes = g_bytes_get_data(content, &length);
    g_string_append_c(script, '\'');
    for (gsize i = 0; i < length; i++) {
        if (g_ascii_isalnum(bytes[i]))
            g_string_append_c(script, (char)bytes[i]);
        else
            g_string_append_printf(script, "\\%03o", bytes[i]);
    }
    g_string_append_c(script, '\'');
}

static void append_assignment(GString *script, const char *name, const char *value, char after)
{
    g_autofree char *assignment = g_strconcat(name, "=", value, NULL);
    vr_shell_append(script, assignment);
    g_string_append_c(script, after);
}

static void append_export(GString *script, const char *name, const char *value)
{
    append_assignment(g_string_append(script, "export "), name, value, '\n');
}

/* export and printf are built into the shell, so no value appears in any process's arguments. */
static void append_binding(GString *files, GString *exports, size_t index, const json_t *binding)
{
    g_autoptr(GBytes) value = vr_base64_decode(vr_json_text(binding, "value")) ?: g_bytes_new(NULL, 0);
    if (!vr_json_bool(binding, "file")) {
        char *text = g_strndup(g_bytes_get_data(value, NULL) ?: "", g_bytes_get_size(value));
        append_export(exports, vr_json_text(binding, "name"), text);
        vr_secret_free(text);
        return;
    }
    append_printf_literal(g_string_append(files, " && printf "), value);
    g_string_append_printf(files, " >|\"$_vr_dir/secret-%zu\"", index);
    vr_shell_append(g_string_append(exports, "export "), vr_json_text(binding, "name"));
    g_string_append_printf(exports, "=\"$_vr_dir/secret-%zu\"\n", index);
}

static char *starting_call(const char *const *call, const VrStepSpec *spec)
{
    static const char *const read_only_in_bash[] = {"UID",      "EUID",          "PPID", "SHELLOPTS",
                                                    "BASHOPTS", "BASH_VERSINFO", NULL};
    g_autoptr(GString) launcher = g_string_new("exec ");
    GString *files = g_string_new("_vr_write_files() { true");
    GString *command = g_string_new("_vr_command() {\n");
    const char *name;
    size_t index;
    json_t *value;
    json_object_foreach ((json_t *)spec->variables, name, value) {
        if (!vr_check_variable_name(name, NULL))
            continue; /* no shell could name it */
        if (json_is_null(value))
            g_string_append_printf(command, "command unset %s\n", name);
        else if (g_strv_contains(read_only_in_bash, name))
            append_assignment(g_string_append(launcher, "env "), name, json_string_value(value), ' ');
        else
            append_export(command, name, json_string_value(value));
    }
    json_array_foreach (spec->bindings, index, value)
        append_binding(files, command, index, value);

    g_auto(GStrv) words = vr_json_to_strv(spec->command);
    g_autofree char *line = vr_shell_join((const char *const *)words);
    g_string_append(launcher, line);
    if (spec->script) {
        append_printf_literal(g_string_append(files, " && printf "), spec->script);
        g_string_append_printf(files, " >|\"$_vr_dir/secret-script%s\"", spec->extension);
        g_string_append_printf(launcher, " \"$_vr_dir/secret-script%s\"", spec->extension);
    }
    if (spec->capture)
        vr_shell_append(g_string_append(launcher, " >"), spec->capture);
    g_string_append(launcher, "\n}\n");
    if (spec->directory)
        append_call(launcher, (const char *[]){"place", spec->directory, NULL});
    append_call(launcher, call);
    /* The shell may serve another run next, so it forgets this one's secrets. */
    char *script = g_strconcat(files->str, "; }\n", command->str, launcher->str,
                               "unset -f _vr_write_files _vr_command\n", NULL);
    vr_secret_free(g_string_free(files, FALSE));
    vr_secret_free(g_string_free(command, FALSE));
    return script;
}

const VrDialect vr_dialect_posix = {"sh", "sh", start, greeting, "{ ", "}\n", append_call, starting_call};
