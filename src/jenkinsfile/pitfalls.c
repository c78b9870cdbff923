#include "pitfalls.h"

#include <string.h>

#include "varroa/base/text.h"
#include "varroa/base/yaml.h"
#include "varroa/model/image.h"

#define COMPUTED "__computed__" /* stands for a ${...} in a string */
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
    GPtrArray *diagnostics;
    GHashTable *secrets; /* the variables that hold one, anywhere in the file */
} Scan;

#define warn(scan, ...) vr_diagnostics_add((scan)->diagnostics, VR_SEVERITY_WARNING, __VA_ARGS__)

static bool is_named(const VrSyntax *node, const char *const *names)
{
    return (node->kind == VR_SYNTAX_CALL || node->kind == VR_SYNTAX_METHOD) &&
           g_strv_contains(names, node->text);
}

/* The argument @name, or with @or_first the first one that has no name. */
static const VrSyntax *argument(const VrSyntax *call, const char *name, bool or_first)
{
    VrSyntaxArguments arguments = vr_syntax_arguments(call);
    return vr_syntax_entry(arguments.named, name)
               ?: or_first && arguments.count ? arguments.positional[0]
                                              : NULL;
}

/* NULL unless it is a string. Caller frees. */
static char *text_of(const VrSyntax *node)
{
    if (!node || node->kind != VR_SYNTAX_TEMPLATE)
        return g_strdup(vr_syntax_string(node));
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < node->count; i++)
        g_string_append(text, vr_syntax_string(node->children[i]) ?: COMPUTED);
    return g_string_free(text, FALSE);
}

static void check_image(Scan *scan, VrPosition at, const char *text)
{
    g_auto(VrImage) image = {0};
    if (text && !strstr(text, COMPUTED) && vr_image_parse(text, &image, NULL) &&
        vr_str_equal(image.version, "latest"))
        warn(scan, at, "give it a version's tag or a digest",
             "the image \"%s\" is not pinned, so it can change between builds", text);
}

static void check_mount(Scan *scan, VrPosition at, const char *text)
{
    if (text && strstr(text, "/docker.sock"))
        warn(scan, at, "build images with a tool that needs no daemon, such as Kaniko or BuildKit",
             "mounting the Docker socket gives the build root on the machine");
}

static void check_container(Scan *scan, VrPosition at, const char *name, const char *image, bool has_command)
{
    if (!vr_str_equal(name, "jnlp")) {
        check_image(scan, at, image);
        if (image && !has_command)
            warn(scan, at,
                 "unless its image runs a server, give it the command \"sleep\" with the argument "
                 "\"infinity\"",
                 "the container \"%s\" has no command that keeps it running",
                 name && !strstr(name, COMPUTED) ? name : "?");
    } else if (has_command || (image && !strstr(image, "inbound-agent") && !strstr(image, "jnlp") &&
                               !strstr(image, COMPUTED))) {
        warn(scan, at, "put the build's tools in a container of another name",
             "the %s of \"jnlp\" is overridden: Varroa ignores that, and on Jenkins the agent may never "
             "connect",
             has_command ? "command" : "image");
    }
}

/* Where the YAML has @field, if its lines are the file's. */
static VrPosition place_of(const VrSyntax *string, const VrDocument *document, const char *field)
{
    unsigned line = vr_document_line(document, field);
    return line > 1 ? (VrPosition){string->at.line + line - 1, 1} : string->at;
}

static void check_yaml(Scan *scan, const VrSyntax *string)
{
    g_autofree char *text = text_of(string);
    g_autoptr(GBytes) bytes = text ? g_bytes_new_static(text, strlen(text)) : NULL;
    g_autoptr(GPtrArray) documents = bytes ? vr_yaml_parse("yaml", bytes, NULL) : NULL;
    if (!documents || !documents->len)
        return;
    const VrDocument *document = documents->pdata[0];
    size_t i;
    const json_t *item;
    json_array_foreach (vr_json_at(document->root, "spec.containers"), i, item) {
        g_autofree char *field = g_strdup_printf("spec.containers[%zu].name", i);
        const char *name = vr_json_str(item, "name");
        bool has_command = json_object_get(item, "command") || json_object_get(item, "args") ||
                           (vr_json_bool(item, "tty") && !vr_str_equal(name, "jnlp"));
        check_container(scan, place_of(string, document, field), name, vr_json_str(item, "image"),
                        has_command);
    }
    json_array_foreach (vr_json_at(document->root, "spec.volumes"), i, item) {
        g_autofree char *field = g_strdup_printf("spec.volumes[%zu].hostPath.path", i);
        check_mount(scan, place_of(string, document, field), vr_json_str(item, "hostPath.path"));
    }
}

/* A setting of a call: `name: value` among its arguments, or a line `name value` in its block. */
static const VrSyntax *setting(const VrSyntax *call, const char *name)
{
    const VrSyntax *block = vr_syntax_body(vr_syntax_arguments(call).body);
    for (unsigned i = 0; block && i < block->count; i++)
        if (vr_syntax_is_call(block->children[i], name) && block->children[i]->count)
            return block->children[i]->children[0];
    return argument(call, name, false);
}

static void check_template(Scan *scan, const VrSyntax *call)
{
    g_autofree char *name = text_of(setting(call, "name")), *image = text_of(setting(call, "image"));
    const VrSyntax *command = setting(call, "command");
    bool has_command =
        (command && !vr_str_equal(vr_syntax_string(command), "")) ||
        (!vr_str_equal(name, "jnlp") && (setting(call, "ttyEnabled") || setting(call, "args")));
    check_container(scan, call->at, name, image, has_command);
}

static void check_text(Scan *scan, const VrSyntax *node, void (*check)(Scan *, VrPosition, const char *))
{
    g_autofree char *text = text_of(node);
    if (node && text)
        check(scan, node->at, text);
}

static bool find_secret(const VrSyntax *node, void *data)
{
    Scan *scan = data;
    bool is_of_env = node->kind == VR_SYNTAX_PROPERTY && vr_str_equal(node->children[0]->text, "env");
    if ((node->kind == VR_SYNTAX_VARIABLE || is_of_env) && node->text &&
        g_hash_table_contains(scan->secrets, node->text))
        warn(scan, node->at,
             "use single quotes, or write \\$, so that the shell reads it from the environment",
             "the secret %s is written into the script, where the shell will run it as code", node->text);
    /* What is inside a block or a call is visited by itself, or is not the secret any more. */
    return node->kind == VR_SYNTAX_TEMPLATE || node->kind == VR_SYNTAX_BINARY ||
           node->kind == VR_SYNTAX_METHOD;
}

static bool check_node(const VrSyntax *node, void *data)
{
    Scan *scan = data;
    if (is_named(node, NAMES("sh", "bat", "powershell", "pwsh")) && argument(node, "script", true)) {
        vr_syntax_walk(argument(node, "script", true), find_secret, scan);
    } else if (is_named(node, NAMES("kubernetes", "podTemplate"))) {
        check_yaml(scan, setting(node, "yaml"));
    } else if (is_named(node, NAMES("containerTemplate"))) {
        check_template(scan, node);
    } else if (is_named(node, NAMES("hostPathVolume"))) {
        check_text(scan, setting(node, "hostPath"), check_mount);
    } else if (is_named(node, NAMES("docker", "dockerfile", "withDockerContainer"))) {
        check_text(scan, setting(node, "image") ?: argument(node, "image", vr_syntax_is_call(node, "docker")),
                   check_image);
        check_text(scan, setting(node, "args"), check_mount);
    } else if (node->kind == VR_SYNTAX_METHOD && is_named(node, NAMES("inside", "withRun", "run"))) {
        const VrSyntax *image = node->children[0];
        check_text(scan, is_named(image, NAMES("image")) ? argument(image, "id", true) : NULL, check_image);
        check_text(scan, argument(node, "args", true), check_mount);
    }
    return true;
}

static bool note_secret(const VrSyntax *node, void *data)
{
    Scan *scan = data;
    if (node->kind == VR_SYNTAX_ASSIGN && node->children[0]->text &&
        vr_syntax_is_call(node->children[1], "credentials")) {
        g_hash_table_add(scan->secrets, g_strdup(node->children[0]->text));
        g_hash_table_add(scan->secrets, g_strconcat(node->children[0]->text, "_PSW", NULL));
    }
    /* A file's variable holds only its path. */
    const VrSyntax *map = node->kind == VR_SYNTAX_CALL ? vr_syntax_arguments(node).named : node;
    const char *class =
        node->kind == VR_SYNTAX_CALL ? node->text : vr_syntax_string(vr_syntax_entry(map, "$class"));
    bool is_text = class && g_strv_contains(NAMES("string", "idToken", "usernameColonPassword",
                                                  "StringBinding", "UsernamePasswordBinding"),
                                            class);
    for (const char *const *key =
             NAMES("variable", "passwordVariable", "passphraseVariable", "secretKeyVariable") + !is_text;
         *key; key++)
        if (vr_syntax_string(vr_syntax_entry(map, *key)))
            g_hash_table_add(scan->secrets, g_strdup(vr_syntax_entry(map, *key)->text));
    return true;
}

void vr_inspect_pitfalls(const VrSyntax *root, GPtrArray *diagnostics)
{
    g_autoptr(GHashTable) secrets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Scan scan = {diagnostics, secrets};
    vr_syntax_walk(root, note_secret, &scan);
    vr_syntax_walk(root, check_node, &scan);
}
