/* A pipeline's request for a shared library: its answer is what the cell needs to fetch that. */
#include "pipelines_private.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"

static const json_t *find(const VrRun *run, const char *name, GError **error)
{
    /* Jenkins allows names that an object cannot have. */
    g_autofree char *plain = g_strdelimit(g_ascii_strdown(name, -1), "_ ", '-');
    const json_t *team = vr_registry_get(run->op, &vr_kind_team, NULL, run->demand.team);
    const json_t *library = vr_registry_get(run->op, &vr_kind_library,
                                            vr_json_text(team, "spec.pipelines.agentNamespace"), plain);
    if (!library)
        vr_fail(error, VR_ERROR_NOT_FOUND,
                "team %s has no Library \"%.63s\"; add it with: varroactl library create %s/%.63s --repo URL",
                run->demand.team, plain, run->demand.team, plain);
    return json_object_get(library, "spec");
}

static bool begin(VrStepRequest *step_request, GError **error)
{
    const VrRun *run = step_request->run;
    const json_t *spec = json_object_get(step_request->request, "retriever")
                             ?: find(run, vr_json_text(step_request->request, "name"), error);
    if (!spec)
        return false;
    json_auto_t *source = json_copy((json_t *)spec);
    vr_json_put_str(source, "ref", vr_json_str(step_request->request, "version") ?: vr_json_str(spec, "ref"));
    json_auto_t *manifest =
        json_pack("{s{ss ss} sO}", "metadata", "name", "any", "namespace", "any", "spec", source);
    json_auto_t *checked = vr_kind_admit(&vr_kind_library, manifest, NULL, error);
    json_t *permit =
        checked ? vr_credentials_for_clone(run->op, run->tenant, json_object_get(checked, "spec"), error)
                : NULL;
    if (!permit)
        return false;
    vr_json_put_str(permit, "path", vr_json_str(checked, "spec.path"));
    vr_step_request_answer(step_request, permit);
    return true;
}

const VrStepRequestKind vr_step_request_library = {"library", begin};
