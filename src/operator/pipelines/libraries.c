/* A pipeline's request for a shared library: its answer is what the cell needs to fetch that. */
#include "pipelines_private.h"
#include "varroa/base/text.h"
#include "varroa/model/library.h"
#include "varroa/model/protection.h"
#include "varroa/model/run.h"

/* Caller owns. */
static json_t *find(const VrOperator *op, const char *team_name, const char *name, bool is_protected,
                    bool *is_offered, GError **error)
{
    g_autofree char *plain = vr_library_object_name(name);
    const json_t *team = vr_registry_get(op, &vr_kind_team, NULL, team_name);
    const json_t *own =
        vr_registry_get(op, &vr_kind_library, vr_json_text(team, "spec.pipelines.agentNamespace"), plain);
    json_auto_t *offered = vr_offered_library(op, team_name, plain);
    *is_offered = vr_offer_wins(offered, own, is_protected);
    if (!own && !offered)
        vr_fail(error, VR_ERROR_NOT_FOUND,
                "team %s has no Library \"%.63s\"; add it with: varroactl library create %s/%.63s --repo URL",
                team_name, plain, team_name, plain);
    return json_incref(*is_offered ? offered : (json_t *)own);
}

/* Only by its full name, since a branch can take a tag's short one. */
static bool is_admins_choice(const json_t *library, const char *version)
{
    g_autofree char *exact = NULL;
    return !version || vr_str_equal(version, vr_json_str(library, "spec.ref")) ||
           (vr_library_protected_version(library, version, &exact, NULL) && vr_str_equal(version, exact));
}

json_t *vr_library_permit(const VrOperator *op, const VrTenant *tenant, const char *protected_pipeline,
                          const char *name, const char *version, const json_t *retriever, GError **error)
{
    if (protected_pipeline && retriever) {
        vr_fail(error, VR_ERROR_FORBIDDEN,
                "a protected run cannot load a library with a retriever; have a team admin add it with: "
                "varroactl library create NAME --repo URL --protected");
        return NULL;
    }
    bool is_offered = false;
    json_auto_t *library =
        retriever ? NULL : find(op, tenant->name, name, protected_pipeline, &is_offered, error);
    const json_t *spec = retriever ?: json_object_get(library, "spec");
    g_autofree char *exact = NULL;
    if (!spec || (protected_pipeline && !vr_library_protected_version(library, version, &exact, error)))
        return NULL;
    json_auto_t *source = json_copy((json_t *)spec);
    vr_json_put_str(source, "ref", protected_pipeline ? exact : version ?: vr_json_str(spec, "ref"));
    json_auto_t *manifest =
        json_pack("{s{ss ss} sO}", "metadata", "name", "any", "namespace", "any", "spec", source);
    json_auto_t *checked = vr_kind_admit(&vr_kind_library, manifest, NULL, error);
    g_autofree char *qualified =
        is_offered && protected_pipeline ? g_strconcat(tenant->name, "/", protected_pipeline, NULL) : NULL;
    json_t *permit =
        checked ? vr_credentials_for_clone(op, is_offered ? NULL : tenant, qualified ?: protected_pipeline,
                                           json_object_get(checked, "spec"), error)
                : NULL;
    if (permit)
        vr_json_put_str(permit, "path", vr_json_str(checked, "spec.path"));
    /* Its submodules could be any repository that the company's login reads. */
    if (is_offered && vr_json_at(permit, "repoLogin") && !protected_pipeline &&
        !is_admins_choice(library, version))
        vr_json_put(json_array_get(json_object_get(permit, "repositories"), 0), "isUntrusted", json_true());
    return permit;
}

static bool begin(VrStepRequest *step_request, GError **error)
{
    const VrRun *run = step_request->run;
    const json_t *request = step_request->request;
    json_t *permit =
        vr_library_permit(run->op, run->tenant, vr_run_protected_pipeline(run), vr_json_text(request, "name"),
                          vr_json_str(request, "version"), json_object_get(request, "retriever"), error);
    if (permit)
        vr_step_request_answer(step_request, permit);
    return permit != NULL;
}

const VrStepRequestKind vr_step_request_library = {"library", begin};
