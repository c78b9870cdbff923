/* Arguments against signatures. */
#include <string.h>

#include "symbol.h"

/* One argument of one call. */
typedef struct {
    VrBinder *binder;
    const VrSymbol *symbol;
    const VrParameter *parameter;
    VrPosition at;
} Slot;

static bool is_unknown(const VrBinder *binder, const json_t *value)
{
    return binder->places && json_object_get(value, VR_UNKNOWN);
}

static VrPosition place_of(const VrBinder *binder, const json_t *object, const char *key)
{
    const VrSyntax *node = binder->places ? g_hash_table_lookup(binder->places, object) : NULL;
    if (!node)
        return binder->at;
    const VrSyntax *map = node->kind == VR_SYNTAX_CALL || node->kind == VR_SYNTAX_METHOD
                              ? vr_syntax_arguments(node).named
                              : node;
    if (map && map->kind == VR_SYNTAX_CLOSURE)
        map = vr_syntax_body(map);
    for (unsigned i = 0; key && map && i < map->count; i++) {
        if (vr_str_equal(map->children[i]->text, key))
            return map->children[i]->at;
    }
    return node->at;
}

static const char *describe(const json_t *value)
{
    return json_is_string(value)    ? "text"
           : json_is_number(value)  ? "a number"
           : json_is_boolean(value) ? "true or false"
           : json_is_array(value)   ? "a list"
           : json_is_null(value)    ? "null"
                                    : "a map";
}

static json_t *refuse_type(const Slot *slot, const char *wanted, const json_t *value)
{
    vr_diagnostics_add(slot->binder->diagnostics, VR_SEVERITY_ERROR, slot->at, NULL,
                       "\"%s\" of %s must be %s, not %s", slot->parameter->name, slot->symbol->name, wanted,
                       describe(value));
    return NULL;
}

/* These give a new reference, or NULL. */
static json_t *bind_text(const Slot *slot, json_t *value)
{
    /* Jenkins refuses a literal of another type. What a script computes is let through as its text. */
    if (!slot->binder->places && (json_is_number(value) || json_is_boolean(value))) {
        g_autofree char *text = vr_json_dump(value, JSON_ENCODE_ANY);
        return json_string(text);
    }
    if (!json_is_string(value))
        return refuse_type(slot, "text", value);
    if (strlen(json_string_value(value)) != json_string_length(value))
        return refuse_type(slot, "free of NUL characters", value);
    return json_incref(value);
}

static json_t *bind_boolean(const Slot *slot, json_t *value)
{
    const char *text = json_string_value(value);
    if (text && (!g_ascii_strcasecmp(text, "true") || !g_ascii_strcasecmp(text, "false")))
        return json_boolean(!g_ascii_strcasecmp(text, "true"));
    return json_is_boolean(value) ? value : refuse_type(slot, "true or false", value);
}

static json_t *bind_integer(const Slot *slot, json_t *value)
{
    int64_t number;
    if (vr_text_to_int(json_string_value(value), INT32_MIN, INT32_MAX, &number))
        return json_integer(number);
    double real = json_number_value(value);
    if (json_is_number(value) && real >= INT32_MIN && real <= INT32_MAX)
        return json_integer((json_int_t)real);
    return refuse_type(slot, "a whole number of at most 32 bits", value);
}

static json_t *bind_nested(const Slot *slot, json_t *value)
{
    const char *family = slot->parameter->type, *noun = vr_family_noun(family);
    if (!json_is_object(value)) {
        g_autofree char *wanted = g_strdup_printf("a %s", noun);
        return refuse_type(slot, wanted, value);
    }
    if (is_unknown(slot->binder, json_object_get(value, "$class")))
        return json_incref(value);
    const char *name = vr_json_str(value, VR_SYMBOL) ?: vr_json_text(value, "$class");
    const VrSymbol *symbol = vr_symbol_find(family, strrchr(name, '.') ? strrchr(name, '.') + 1 : name);
    if (!symbol) {
        slot->binder->lacks = true;
        g_autofree char *advice =
            vr_diagnostic_suggest(name, vr_symbol_names(family), VR_ADVICE_JENKINS_CELL);
        vr_diagnostics_add(slot->binder->diagnostics, VR_SEVERITY_ERROR,
                           slot->binder->places ? place_of(slot->binder, value, "$class") : slot->at, advice,
                           *name ? "Varroa has no %s \"%s\"" : "this map must name its %s%s, with $class",
                           noun, name);
        return NULL;
    }
    json_object_del(value, "$class");
    json_object_del(value, VR_SYMBOL);
    if (!vr_symbol_bind(symbol, value, slot->binder))
        return NULL;
    vr_json_put_str(value, VR_SYMBOL, symbol->name);
    return json_incref(value);
}

/* Gives the value as the signature spells it. */
static json_t *bind_choice(const Slot *slot, json_t *stolen)
{
    json_auto_t *value = stolen;
    g_autofree char *text =
        json_is_string(value) ? g_strdup(json_string_value(value)) : vr_json_dump(value, JSON_ENCODE_ANY);
    for (char **choice = slot->parameter->values; *choice; choice++) {
        if (!g_ascii_strcasecmp(text, *choice))
            return json_is_string(value) ? json_string(*choice) : json_incref(value);
    }
    slot->binder->lacks = true;
    g_autofree char *choices = vr_parameter_list_values(slot->parameter);
    g_autofree char *advice = g_strdup_printf("use one of: %s; or " VR_ADVICE_JENKINS_CELL, choices);
    vr_diagnostics_add(slot->binder->diagnostics, VR_SEVERITY_ERROR, slot->at, advice,
                       "Varroa has no \"%s: %.60s\" for %s", slot->parameter->name, text, slot->symbol->name);
    return NULL;
}

static json_t *bind_item(const Slot *slot, json_t *value)
{
    const char *type = slot->parameter->type;
    if (is_unknown(slot->binder, value) || vr_str_equal(type, "any"))
        return json_incref(value);
    json_t *bound = g_str_has_prefix(type, "text") ? bind_text(slot, value)
                    : vr_str_equal(type, "bool")   ? bind_boolean(slot, value)
                    : vr_str_equal(type, "int")    ? bind_integer(slot, value)
                                                   : bind_nested(slot, value);
    return bound && slot->parameter->values ? bind_choice(slot, bound) : bound;
}

static json_t *bind_value(const Slot *slot, json_t *value)
{
    bool is_list = slot->parameter->is_list || vr_str_equal(slot->parameter->type, "texts");
    if (!is_list || is_unknown(slot->binder, value))
        return bind_item(slot, value);
    if (!json_is_array(value))
        return refuse_type(slot, "a list", value);
    json_auto_t *bound = json_array();
    bool good = true;
    size_t i;
    json_t *item;
    json_array_foreach (value, i, item)
        good &= json_array_append_new(bound, bind_item(slot, item)) == 0;
    return good ? json_incref(bound) : NULL;
}

static const VrParameter *find_parameter(const VrParameter *parameters, const char *name)
{
    for (; parameters->name; parameters++) {
        if (vr_str_equal(parameters->name, name))
            return parameters;
    }
    return NULL;
}

static bool takes_symbol(const VrParameter *parameter)
{
    static const char *const simple[] = {"text", "texts", "text-or-null", "bool", "int", "any", NULL};
    return !parameter->is_list && !g_strv_contains(simple, parameter->type);
}

/* Names the unnamed argument. As in Jenkins, `checkout(url: ...)` stands for `checkout(scm: [url: ...])`. */
static void name_first(const VrParameter *first, json_t *arguments, VrBinder *binder)
{
    json_t *unnamed = json_object_get(arguments, VR_UNNAMED);
    if (unnamed) {
        json_object_set(arguments, first->name, unnamed);
        json_object_del(arguments, VR_UNNAMED);
    } else if (first->required && takes_symbol(first) && json_object_size(arguments) &&
               !json_object_get(arguments, first->name)) {
        json_t *inner = json_copy(arguments);
        if (binder->places)
            g_hash_table_insert(binder->places, json_incref(inner),
                                g_hash_table_lookup(binder->places, arguments));
        json_object_clear(arguments);
        json_object_set_new(arguments, first->name, inner);
    }
}

static void refuse_argument(const Slot *slot, const char *key)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const VrParameter *parameter = vr_symbol_parameters(slot->symbol); parameter->name; parameter++)
        g_ptr_array_add(names, (char *)parameter->name);
    g_ptr_array_add(names, NULL);
    g_autofree char *advice = vr_diagnostic_suggest(key, (const char *const *)names->pdata,
                                                    "remove it, or " VR_ADVICE_JENKINS_CELL);
    if (vr_str_equal(key, VR_UNNAMED))
        vr_diagnostics_add(slot->binder->diagnostics, VR_SEVERITY_ERROR, slot->at, NULL,
                           "%s takes no argument", slot->symbol->name);
    else
        vr_diagnostics_add(slot->binder->diagnostics, VR_SEVERITY_ERROR, slot->at, advice,
                           "Varroa's %s has no argument \"%s\"", slot->symbol->name, key);
}

static void note_ignored(VrBinder *binder, VrPosition at, const char *what, const char *reason)
{
    if (!binder->notes_ignored)
        return;
    g_autofree char *message = g_strdup_printf("%s is ignored, because %s", what, reason);
    for (guint i = 0; i < binder->diagnostics->len; i++) {
        if (vr_str_equal(((const VrDiagnostic *)binder->diagnostics->pdata[i])->message, message))
            return;
    }
    vr_diagnostics_add(binder->diagnostics, VR_SEVERITY_WARNING, at, NULL, "%s", message);
}

static void note_ignored_argument(const Slot *slot)
{
    g_autofree char *what = g_strdup_printf("\"%s\" of %s", slot->parameter->name, slot->symbol->name);
    note_ignored(slot->binder, slot->at, what, slot->parameter->ignored);
}

static bool has_required(const VrSymbol *symbol, const json_t *arguments, VrBinder *binder)
{
    for (const VrParameter *parameter = vr_symbol_parameters(symbol); parameter->name; parameter++) {
        if (parameter->required && !json_object_get(arguments, parameter->name)) {
            vr_diagnostics_add(binder->diagnostics, VR_SEVERITY_ERROR, place_of(binder, arguments, NULL),
                               NULL, "%s needs the argument \"%s\"", symbol->name, parameter->name);
            return false;
        }
    }
    return true;
}

bool vr_symbol_bind(const VrSymbol *symbol, json_t *arguments, VrBinder *binder)
{
    const VrParameter *parameters = vr_symbol_parameters(symbol);
    if (symbol->ignored)
        note_ignored(binder, place_of(binder, arguments, NULL), symbol->name, symbol->ignored);
    if (is_unknown(binder, arguments))
        return true;
    if (parameters->name)
        name_first(parameters, arguments, binder);

    bool good = true;
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (arguments, next, key, value) {
        Slot slot = {binder, symbol, find_parameter(parameters, key), place_of(binder, arguments, key)};
        if (!slot.parameter && !find_parameter(parameters, "*")) {
            refuse_argument(&slot, key);
            binder->lacks = true;
            good = false;
        } else if (slot.parameter && json_is_null(value) &&
                   vr_str_equal(slot.parameter->type, "text-or-null")) {
            json_object_set_new(arguments, key, json_string(""));
        } else if (!slot.parameter || (json_is_null(value) && !vr_str_equal(slot.parameter->type, "any"))) {
            json_object_del(arguments, key);
        } else if (slot.parameter->ignored) {
            note_ignored_argument(&slot);
            json_object_del(arguments, key);
        } else {
            good &= json_object_set_new(arguments, key, bind_value(&slot, value)) == 0;
        }
    }
    if (!good || !has_required(symbol, arguments, binder))
        return false;

    g_autoptr(GError) error = NULL;
    if (!symbol->check || symbol->check(arguments, &error))
        return true;
    binder->lacks |= strstr(error->message, VR_ADVICE_JENKINS_CELL) != NULL;
    vr_diagnostics_add(binder->diagnostics, VR_SEVERITY_ERROR, place_of(binder, arguments, NULL), NULL,
                       "%s: %s", symbol->name, error->message);
    return false;
}

json_t *vr_arguments_from(json_t *argument)
{
    bool is_named = json_is_object(argument) && !json_object_get(argument, VR_SYMBOL) &&
                    !json_object_get(argument, "$class");
    return is_named ? argument : json_pack("{so}", VR_UNNAMED, argument);
}

bool vr_symbol_is(const json_t *bound, const char *name)
{
    return vr_str_equal(vr_json_str(bound, VR_SYMBOL), name);
}

bool vr_argument_unless_false(const json_t *arguments, const char *name)
{
    return !json_is_false(json_object_get(arguments, name));
}

const char *vr_argument_text(const json_t *arguments, const char *name)
{
    const char *text = vr_json_text(arguments, name);
    return *text ? text : NULL;
}

bool vr_arguments_one_of(const json_t *arguments, const char *first, const char *second, GError **error)
{
    if (!json_object_get(arguments, first) == !json_object_get(arguments, second))
        return vr_fail(error, VR_ERROR_INVALID, "give either \"%s\" or \"%s\"", first, second);
    return true;
}
