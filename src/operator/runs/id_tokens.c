#include "id_tokens.h"

#include <string.h>

#include "operator/issuer/issuer.h"
#include "protection.h"
#include "varroa/base/text.h"
#include "varroa/model/id_token.h"
#include "varroa/model/secret.h"

/* Free it with vr_secret_free(). */
static char *issue(const VrRun *run, const char *audience, GError **error)
{
    json_auto_t *claims =
        vr_id_token_claims(&run->spec, &run->status, vr_run_protected_pipeline(run) != NULL, audience, error);
    if (!claims)
        return NULL;
    vr_json_put_str(claims, "team_uid", run->team_uid);
    return vr_issuer_sign(run->op, claims, error);
}

bool vr_id_tokens_bind(const VrRun *run, json_t *bindings, GError **error)
{
    const char *variable;
    json_t *audience;
    json_object_foreach (json_object_get(run->spec.request, "idTokens"), variable, audience) {
        char *token = issue(run, json_string_value(audience), error);
        if (!token)
            return false;
        json_t *binding = vr_secret_mask(token, strlen(token));
        vr_json_put_str(binding, "name", variable);
        json_array_append_new(bindings, binding);
        vr_secret_free(token);
    }
    return true;
}

json_t *vr_id_token_reveal(const VrRun *run, const char *audience, GError **error)
{
    char *token = issue(run, audience, error);
    json_t *answer = token ? json_pack("{s{ss} s[o]}", "values", "secret", token, "bindings",
                                       vr_secret_mask(token, strlen(token)))
                           : NULL;
    vr_secret_free(token);
    return answer;
}
