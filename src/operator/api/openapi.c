#include "openapi.h"

#include <stdio.h>

#include "operator/core/core.h"
#include "varroa/operator.h"

json_t *vr_openapi_document(void)
{
    return json_pack("{ss s{ss ss ss} s[{s[]}] so s{s{s{ss ss}} so}}", "openapi", "3.1.0", "info", "title",
                     "Varroa", "version", VR_VERSION, "description",
                     "A request with an unknown field is refused. Answers may gain fields in any release.",
                     "security", "token", "paths", vr_openapi_paths(), "components", "securitySchemes",
                     "token", "type", "http", "scheme", "bearer", "schemas", vr_openapi_schemas());
}

static bool print_document(VrArgs *args, GError **error)
{
    json_auto_t *document = vr_openapi_document();
    g_autofree char *text = vr_json_dump(document, JSON_INDENT(2));
    puts(text);
    return true;
}

const VrCommand vr_command_openapi = {
    .name = "openapi",
    .summary = "Print the HTTP API's OpenAPI document; needs no server",
    .run = print_document,
};
