/* Parameters of a build, and of an input. */
#include "flow.h"
#include "varroa/pipeline/check.h"

static json_t *list_choices(const json_t *given)
{
    if (json_is_string(given))
        return vr_split_list(json_string_value(given), "\r\n");
    json_t *choices = json_array(), *choice;
    size_t i;
    json_array_foreach (given, i, choice) {
        g_autofree char *text = json_is_string(choice) ? g_strdup(json_string_value(choice))
                                                       : vr_json_dump(choice, JSON_ENCODE_ANY);
        json_array_append_new(choices, json_string(text));
    }
    return choices;
}

static bool check_choices(const json_t *arguments, GError **error)
{
    const json_t *given = json_object_get(arguments, "choices");
    json_auto_t *choices = list_choices(given);
    return json_array_size(choices) || json_object_get(given, VR_UNKNOWN) ||
           vr_fail(error, VR_ERROR_INVALID,
                   "\"choices\" must be a list, or lines of text, with at least one entry");
}

static bool check_git_default(const json_t *arguments, GError **error)
{
    return !vr_str_equal(vr_json_str(arguments, "selectedValue"), "TOP") ||
           vr_argument_text(arguments, "defaultValue") ||
           json_is_object(json_object_get(arguments, "defaultValue")) ||
           vr_fail(error, VR_ERROR_INVALID,
                   "Varroa does not list refs to take the top one; give a defaultValue, "
                   "or " VR_ADVICE_JENKINS_CELL);
}

static json_t *describe(const json_t *bound)
{
    const char *symbol = vr_json_text(bound, VR_SYMBOL);
    bool is_picked = vr_str_equal(symbol, "gitParameter") || vr_str_equal(symbol, "extendedChoice");
    bool is_string = is_picked || vr_str_equal(symbol, "stringParam") || vr_str_equal(symbol, "credentials");
    const char *type = vr_str_equal(symbol, "booleanParam") ? "boolean" : is_string ? "string" : symbol;
    g_autofree char *name = g_strstrip(g_strdup(vr_json_text(bound, "name")));
    json_t *described = json_pack("{ss ss ss*}", "name", name, "type", type, "description",
                                  vr_argument_text(bound, "description"));
    if (vr_str_equal(type, "choice")) {
        vr_json_put(described, "choices", list_choices(json_object_get(bound, "choices")));
        json_object_set(described, "default", json_array_get(json_object_get(described, "choices"), 0));
    } else if (vr_str_equal(type, "boolean")) {
        vr_json_put(described, "default", json_boolean(vr_json_bool(bound, "defaultValue")));
    } else if (!is_picked || vr_argument_text(bound, "defaultValue")) {
        vr_json_put_str(described, "default", vr_json_text(bound, "defaultValue"));
    }
    vr_json_put(described, "trim", vr_json_bool(bound, "trim") ? json_true() : NULL);
    return described;
}

json_t *vr_parameters_describe(const json_t *bound)
{
    json_t *described = json_array();
    size_t i;
    const json_t *parameter;
    json_array_foreach (bound, i, parameter)
        json_array_append_new(described, describe(parameter));
    return described;
}

static const json_t *find_named(const json_t *parameters, const char *name)
{
    size_t i;
    const json_t *parameter;
    json_array_foreach (parameters, i, parameter) {
        if (vr_str_equal(vr_json_str(parameter, "name"), name))
            return parameter;
    }
    return NULL;
}

static bool refuse_name(const json_t *parameters, const char *name, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    size_t i;
    const json_t *parameter;
    json_array_foreach (parameters, i, parameter)
        g_strv_builder_add(builder, vr_json_text(parameter, "name"));
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *suggestion = vr_text_suggest(name, (const char *const *)names),
                    *all = g_strjoinv(", ", names);
    return vr_fail(error, VR_ERROR_INVALID, "the pipeline has no parameter \"%s\"%s%s", name,
                   *suggestion ? suggestion : "; it declares ",
                   *suggestion ? ""
                   : *all      ? all
                               : "none");
}

static bool check_value(const json_t *parameter, const char *value, GError **error)
{
    const char *name = vr_json_text(parameter, "name");
    const json_t *choices = json_object_get(parameter, "choices");
    if (vr_str_equal(vr_json_str(parameter, "type"), "boolean") && g_ascii_strcasecmp(value, "true") &&
        g_ascii_strcasecmp(value, "false"))
        return vr_fail(error, VR_ERROR_INVALID, "the parameter \"%s\" must be true or false", name);
    if (!choices || vr_json_contains(choices, value))
        return true;
    g_autofree char *all = vr_json_join(choices, ", ");
    return vr_fail(error, VR_ERROR_INVALID, "the parameter \"%s\" must be one of: %s", name, all);
}

static bool check_given(const json_t *parameters, const json_t *given, bool are_all, GError **error)
{
    const char *name;
    const json_t *value;
    json_object_foreach ((json_t *)given, name, value) {
        const json_t *parameter = find_named(parameters, name);
        if (!parameter && are_all)
            return refuse_name(parameters, name, error);
        if (parameter && !check_value(parameter, json_string_value(value) ?: "", error))
            return false;
    }
    return true;
}

bool vr_pipeline_check_params(const json_t *parameters, const json_t *given, GError **error)
{
    return check_given(parameters, given, parameters != NULL, error);
}

VrValue vr_parameter_value(VrFlow *flow, const json_t *parameter, const json_t *given)
{
    const json_t *value = given ?: json_object_get(parameter, "default");
    const char *type = vr_json_text(parameter, "type"), *text = json_string_value(value);
    if (text && *text && vr_str_equal(type, "password"))
        vr_notify(flow, "mask", json_pack("{ss}", "text", text));
    if (text && vr_str_equal(type, "boolean"))
        return vr_value_boolean(!g_ascii_strcasecmp(text, "true"));
    if (!json_is_string(value) || !vr_json_bool(parameter, "trim"))
        return vr_value_from_json(flow->groovy, value);
    g_autofree char *trimmed = g_strstrip(g_strdup(json_string_value(value)));
    return vr_value_string(flow->groovy, trimmed);
}

VrValue vr_parameters_declare(VrFlow *flow, const json_t *described)
{
    VrGroovy *groovy = flow->groovy;
    const json_t *given = json_object_get(flow->start, "params"), *parameter;
    g_autoptr(GError) error = NULL;
    if (!check_given(described, given, described && flow->declares_params_once, &error))
        return vr_interruption(flow, VR_RESULT_NOT_BUILT, error->message, NULL);

    /* `params` is frozen, so each declaration makes another. */
    VrValue earlier = flow->params.kind == VR_VALUE_MAP ? flow->params : vr_value_from_json(groovy, given);
    flow->params = vr_map_new(groovy);
    for (size_t i = 0; i < vr_map_size(earlier); i++)
        vr_map_put(groovy, flow->params, vr_value_text(groovy, vr_map_key_at(earlier, i)),
                   vr_map_value_at(earlier, i));
    size_t i;
    json_auto_t *shown = json_object();
    json_array_foreach (described, i, parameter) {
        const char *name = vr_json_text(parameter, "name");
        VrValue value = vr_parameter_value(flow, parameter, json_object_get(given, name));
        vr_map_put(groovy, flow->params, name, value);
        if (!vr_str_equal(vr_json_str(parameter, "type"), "password"))
            json_object_set_new(shown, name, json_string(vr_value_text(groovy, value)));
    }
    vr_map_freeze(flow->params);
    if (json_object_size(shown) > 0)
        vr_notify(flow, "describe", json_pack("{sO}", "parameters", shown));

    /* Jenkins learns a job's parameters during its first build, too late for that build's environment. */
    if (vr_history_is_empty(flow) && !json_object_size(given))
        return VR_NULL;
    for (i = 0; i < vr_map_size(flow->params); i++) {
        VrValue value = vr_map_value_at(flow->params, i);
        if (value.kind != VR_VALUE_NULL)
            vr_variables_put(flow, flow->environment, vr_value_text(groovy, vr_map_key_at(flow->params, i)),
                             vr_value_text(groovy, value));
    }
    return VR_NULL;
}

static const VrSymbol parameters[] = {
    {"string", "name! defaultValue description trim:bool", .class = "StringParameterDefinition"},
    {"stringParam", "name! defaultValue description trim:bool"},
    {"credentials", "name! defaultValue description ~credentialType ~required"},
    {"text", "name! defaultValue description", .class = "TextParameterDefinition"},
    {"password", "name! defaultValue description", .class = "PasswordParameterDefinition"},
    {"booleanParam", "name! defaultValue:bool description", .class = "BooleanParameterDefinition"},
    {"choice", "name! choices!:any description", .check = check_choices,
     .class = "ChoiceParameterDefinition"},
    /* Most of these two's arguments only fill a list in Jenkins' form. */
    {"gitParameter",
     "name! defaultValue description selectedValue=NONE|TOP|DEFAULT requiredParameter:bool=false ~type "
     "~branch ~branchFilter ~tagFilter ~sortMode ~useRepository ~quickFilterEnabled ~listSize",
     .check = check_git_default, .class = "GitParameterDefinition"},
    {"extendedChoice",
     "name! defaultValue description "
     "type=PT_SINGLE_SELECT|PT_MULTI_SELECT|PT_CHECKBOX|PT_RADIO|PT_TEXTBOX|PT_HIDDEN quoteValue:bool=false "
     "saveJSONParameterToFile:bool=false ~value ~multiSelectDelimiter ~visibleItemCount "
     "~descriptionPropertyValue ~propertyFile ~propertyKey ~groovyScript ~groovyScriptFile ~bindings "
     "~groovyClasspath",
     .class = "ExtendedChoiceParameterDefinition"},
    {0},
};

const VrFamily vr_parameter_symbols[] = {{"parameter", "parameter type", parameters}, {0}};
