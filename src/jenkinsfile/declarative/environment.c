/* "environment", whose entries may refer to each other in any order. */
#include "declarative.h"

typedef struct Resolution Resolution;
struct Resolution {
    const VrLevel *level;
    const VrSyntax *block;
    VrValue known;
    const char *target; /* the entry that is being evaluated */
    const Resolution *outer;
};

const char *vr_entry_name(const VrSyntax *entry)
{
    if (entry->kind == VR_SYNTAX_DECLARE)
        return entry->count ? entry->text : NULL;
    return entry->kind == VR_SYNTAX_ASSIGN && vr_str_equal(entry->text, "=")
               ? vr_literal_name(entry->children[0])
               : NULL;
}

static const VrSyntax *value_of(const VrSyntax *entry)
{
    return entry->children[entry->count - 1];
}

static bool is_credential(const VrSyntax *entry)
{
    return vr_syntax_is_call(value_of(entry), "credentials");
}

static VrValue resolve(VrGroovy *groovy, void *data, const char *name);

static VrValue evaluate(const Resolution *outer, const char *name, const VrSyntax *expression)
{
    VrGroovy *groovy = outer->level->flow->groovy;
    /* A closure in the expression may keep its scope. */
    Resolution *inner = vr_groovy_alloc(groovy, sizeof *inner);
    *inner = (Resolution){outer->level, outer->block, outer->known, name, outer};
    VrValue value = vr_groovy_evaluate(
        groovy, vr_scope_resolving(groovy, outer->level->scope, resolve, inner), expression);
    inner->level = NULL;
    return value;
}

/* Another entry's value, or VR_MISSING. An entry that names itself means the variable outside. */
static VrValue find_entry(const Resolution *resolution, const char *name)
{
    if (!resolution->level || vr_str_equal(name, resolution->target))
        return VR_MISSING;
    VrFlow *flow = resolution->level->flow;
    if (vr_map_has(resolution->known, name))
        return vr_map_get(resolution->known, name);
    for (unsigned i = 0; i < resolution->block->count; i++) {
        const VrSyntax *entry = resolution->block->children[i];
        if (!vr_str_equal(vr_entry_name(entry), name) || is_credential(entry))
            continue;
        unsigned depth = 0;
        for (const Resolution *around = resolution; around; around = around->outer) {
            if (vr_str_equal(around->target, name) || ++depth > VR_GROOVY_MAX_CALL_DEPTH / 4)
                return vr_abort(
                    flow,
                    "the variables %s and %s of \"environment\" depend on each other, or on too long a chain",
                    name, resolution->target);
        }
        VrValue value = vr_try(evaluate(resolution, name, value_of(entry)));
        vr_map_put(flow->groovy, resolution->known, name, value);
        return value;
    }
    return VR_MISSING;
}

static VrValue env_get(VrGroovy *groovy, void *resolution, const char *name)
{
    VrValue value = find_entry(resolution, name);
    return value.kind == VR_VALUE_MISSING ? vr_env_class.get(groovy, vr_groovy_data(groovy), name) : value;
}

static VrValue env_call(VrGroovy *groovy, void *resolution, const VrInvocation *call)
{
    return vr_env_class.call(groovy, vr_groovy_data(groovy), call);
}

static VrValue resolve(VrGroovy *groovy, void *data, const char *name)
{
    static const VrObjectClass env = {"EnvActionImpl", env_get, .call = env_call};
    const Resolution *resolution = data;
    VrValue value = find_entry(resolution, name);
    if (value.kind != VR_VALUE_MISSING || !resolution->level)
        return value;
    value = vr_groovy_evaluate(groovy, resolution->level->scope,
                               &(VrSyntax){.kind = VR_SYNTAX_VARIABLE, .text = name});
    if (vr_object_self(value, &vr_env_class))
        return vr_object_new(groovy, &env, data);
    bool is_unknown = vr_can_catch(value) && vr_exception_is(value, "MissingPropertyException");
    return is_unknown ? vr_map_get(resolution->level->flow->params, name) : value;
}

VrValue vr_layer_credentials(VrLevel *level, VrBody rest)
{
    VrGroovy *groovy = level->flow->groovy;
    Resolution resolution = {level, vr_section_block(level->block, "environment"), vr_map_new(groovy)};
    json_auto_t *ids = json_object();
    for (unsigned i = 0; resolution.block && i < resolution.block->count; i++) {
        const VrSyntax *entry = resolution.block->children[i];
        if (!is_credential(entry))
            continue;
        VrValue id = vr_try(evaluate(&resolution, vr_entry_name(entry), value_of(entry)->children[0]));
        json_object_set_new(ids, vr_entry_name(entry), json_string(vr_value_text(groovy, id)));
    }
    return json_object_size(ids) ? vr_credentials_enclose(level->flow, ids, rest)
                                 : vr_layers_continue(level, rest);
}

VrValue vr_layer_environment(VrLevel *level, VrBody rest)
{
    VrFlow *flow = level->flow;
    Resolution resolution = {level, vr_section_block(level->block, "environment"), vr_map_new(flow->groovy)};
    json_auto_t *overrides = json_array();
    for (unsigned i = 0; resolution.block && i < resolution.block->count; i++) {
        const VrSyntax *entry = resolution.block->children[i];
        if (is_credential(entry))
            continue;
        VrValue value = find_entry(&resolution, vr_entry_name(entry));
        if (vr_can_catch(value) && vr_exception_is(value, "NullPointerException"))
            return vr_throw(flow->groovy, "IllegalArgumentException",
                            "One or more variables have some issues with their values: %s: %s",
                            vr_entry_name(entry), vr_exception_message(value) ?: "it uses null");
        json_array_append_new(overrides, json_sprintf("%s=%s", vr_entry_name(entry),
                                                      vr_value_text(flow->groovy, vr_try(value))));
    }
    return json_array_size(overrides)
               ? vr_step_run(flow, "withEnv", json_pack("{sO}", "overrides", overrides), rest)
               : vr_layers_continue(level, rest);
}
