#include "varroa/model/run.h"

#include <string.h>

#include "varroa/base/crypto.h"
#include "varroa/model/label_expr.h"
#include "varroa/model/names.h"
#include "varroa/model/schema.h"

#define ID_LENGTH 12
#define MAX_WORD_BYTES 100000 /* Linux allows 128 KiB for one argument or variable */

static bool check_label(const char *text, GError **error)
{
    g_autoptr(VrLabelExpr) expr = vr_label_expr_parse(text, error);
    return expr != NULL;
}

static bool check_timeout(const char *text, GError **error)
{
    int64_t ms;
    return vr_duration_parse(text, &ms, error) &&
           ((ms > 0 && ms <= VR_RUN_MAX_TIMEOUT) ||
            vr_fail(error, VR_ERROR_INVALID, "must be more than 0s and at most 30d"));
}

static const VrField request_fields[] = {
    {"tenant", VR_FIELD_STRING, "The team.", .check = vr_check_dns_subdomain},
    {"label", VR_FIELD_STRING, "A label expression.", .max_bytes = VR_LABEL_EXPR_MAX_BYTES,
     .check = check_label},
    {"command", VR_FIELD_LIST, "It lists the program and its arguments.", .required = true, .most = 4096,
     .max_bytes = MAX_WORD_BYTES},
    {"env", VR_FIELD_MAP, "Variables.", .most = 256, .max_bytes = MAX_WORD_BYTES,
     .check_key = vr_check_variable_name},
    {"credentials", VR_FIELD_MAP, "Variables, and the Secrets bound to them.", .most = 32,
     .check = vr_check_dns_subdomain, .check_key = vr_check_variable_name},
    {"timeout", VR_FIELD_STRING, "A duration.", .check = check_timeout},
    {"priority", VR_FIELD_INTEGER, "Lower starts first.", .most = 1000, .fallback = "2"},
    {"idempotencyKey", VR_FIELD_STRING, "Makes a repeated submit harmless.", .max_bytes = 255},
    {0},
};

static bool check_request(const json_t *request, GError **error)
{
    const char *program = json_string_value(json_array_get(json_object_get(request, "command"), 0));
    if (!*program || *program == '-')
        return vr_fail_field(error, "command[0]", "must name a program; Varroa's own flags go before \"--\"");

    const char *variable;
    json_t *id;
    json_object_foreach (json_object_get(request, "credentials"), variable, id) {
        g_autofree char *field = vr_field_path("env", variable);
        if (vr_json_at(request, field))
            return vr_fail_field(error, field, "is also bound to a credential; keep one of the two");
    }
    return json_dumpb(request, NULL, 0, JSON_COMPACT) <= VR_RUN_MAX_BYTES ||
           vr_fail(error, VR_ERROR_TOO_LARGE,
                   "the command and its variables are larger than the limit of %zu KiB",
                   VR_RUN_MAX_BYTES >> 10);
}

json_t *vr_run_request_check(const json_t *input, GError **error)
{
    json_auto_t *request = vr_schema_check(request_fields, input, error);
    return request && check_request(request, error) ? json_incref(request) : NULL;
}

int64_t vr_run_timeout_ms(const json_t *request)
{
    int64_t ms = VR_RUN_DEFAULT_TIMEOUT;
    vr_duration_parse(vr_json_text(request, "timeout"), &ms, NULL);
    return ms;
}

char *vr_run_id_new(void)
{
    /* A letter first, so that no YAML reader or spreadsheet takes an id for a number. */
    char *id = vr_random_word(ID_LENGTH);
    id[0] = 'r';
    return id;
}

bool vr_run_id_is_valid(const char *id)
{
    return id[0] == 'r' && strlen(id) == ID_LENGTH && !id[strspn(id, G_CSET_a_2_z G_CSET_DIGITS)];
}

bool vr_run_result_is_valid(const char *result)
{
    static const char *const results[] = {"SUCCESS", "UNSTABLE",    "FAILURE", "NOT_BUILT",
                                          "ABORTED", "INTERRUPTED", NULL};
    return g_strv_contains(results, result);
}
