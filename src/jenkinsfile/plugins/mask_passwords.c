/* maskPasswords. What it names stays hidden for the rest of the run. */
#include "program.h"

static VrValue run_mask(VrStepCall *step)
{
    const json_t *pair;
    size_t i;
    json_array_foreach (json_object_get(step->arguments, "varPasswordPairs"), i, pair) {
        const char *password = vr_argument_text(pair, "password"), *variable = vr_argument_text(pair, "var");
        vr_flow_mask(step->flow,
                     password || !variable ? password : vr_env_get(step->flow, &step->context, variable));
    }
    return vr_step_body(step);
}

static bool check_mask(const json_t *arguments, GError **error)
{
    return !json_array_size(json_object_get(arguments, "varMaskRegexes")) ||
           vr_fail(error, VR_ERROR_INVALID,
                   "Varroa masks only exact texts; remove \"varMaskRegexes\", or " VR_ADVICE_JENKINS_CELL);
}

#define MASK "varPasswordPairs:[password-pair] varMaskRegexes:any"

static const VrSymbol steps[] = {{"maskPasswords", MASK, VR_TAKES_BODY | VR_IS_OPTION, run_mask, check_mask},
                                 {0}};
static const VrSymbol wrappers[] = {{"MaskPasswordsBuildWrapper", MASK, 0, run_mask, check_mask}, {0}};
static const VrSymbol pairs[] = {{"VarPasswordPair", "password var", VR_IS_PLAIN}, {0}};

const VrFamily vr_mask_password_symbols[] = {
    {VR_STEPS, "step", steps},
    {"wrapper", "wrapper", wrappers, .is_directive = true},
    {"password-pair", "masked password", pairs, .is_directive = true},
    {0}};
