#include <stdio.h>

#include "ctl/commands.h"
#include "ctl/objects.h"
#include "varroa/base/text.h"
#include "varroa/base/yaml.h"

static bool render_cell(VrArgs *args, GError **error)
{
    VrFormat format;
    g_autoptr(VrSession) session = vr_format_read(args, &format, error) ? vr_session_open(args, error) : NULL;
    json_auto_t *rendering = session ? vr_session_object(session, "GET", &vr_kind_cell, vr_args_word(args, 0),
                                                         "render", NULL, error)
                                     : NULL;
    if (!rendering || vr_print_as_data(format, rendering))
        return rendering != NULL;

    const char *team;
    json_t *value;
    json_object_foreach (json_object_get(rendering, "folders"), team, value) {
        g_autofree char *jobs = vr_json_join(json_object_get(value, "jobs"), ", ");
        printf("# Folder: %s%s%s\n", team, *jobs ? ", with the jobs " : "", jobs);
    }
    g_autofree char *text = vr_yaml_dump(json_object_get(rendering, "document"));
    fputs(text, stdout);
    size_t index;
    json_array_foreach (json_object_get(rendering, "warnings"), index, value)
        vr_note("Warning: %s", json_string_value(value));
    if (vr_str_equal(vr_json_str(rendering, "engine"), "embedded"))
        vr_note("The cell is embedded, so this is sent nowhere. It is what a Jenkins cell would get.");
    return true;
}

const VrCommand vr_ctl_cell_render = {
    .name = "cell render",
    .usage = "NAME",
    .summary = "Print the configuration of a Jenkins cell, with its secrets hidden",
    .flags =
        (const VrFlag[]){
            {"namespace", "NS", "the cell's namespace; by default varroa-system", .letter = 'n'},
            {"output", "FORMAT", "yaml or json, for the folders and warnings too", .letter = 'o'},
            {0}},
    .least_words = 1,
    .most_words = 1,
    .run = render_cell,
};
