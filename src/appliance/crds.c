#include <stdio.h>

#include "varroa/appliance.h"
#include "varroa/base/yaml.h"
#include "varroa/model/crd.h"

static bool print_definitions(VrArgs *args, GError **error)
{
    for (const VrKind *const *kind = vr_kinds; *kind; kind++) {
        if (!vr_kind_is_custom(*kind) || (vr_kind_is_gitlab(*kind) && !vr_args_has(args, "gitlab")))
            continue;
        json_auto_t *definition = vr_crd_new(*kind);
        g_autofree char *text = vr_yaml_dump(definition);
        printf("---\n%s", text);
    }
    return true;
}

const VrCommand vr_command_crds = {
    .name = "crds",
    .usage = "[--gitlab]",
    .summary = "Print the CustomResourceDefinitions, for \"kubectl apply -f -\"; needs no server",
    .flags = (const VrFlag[]){{"gitlab", NULL, "Add those of GitLab's Runner and MultiRunner"}, {0}},
    .run = print_definitions,
};
