#include "varroa/model/pairing.h"

#include <string.h>

#include "varroa/base/text.h"

typedef struct {
    bool negated;
    char path[64];
    const char *value; /* NULL if any will do */
} Term;

static Term read_term(const char *text)
{
    Term term = {.negated = *text == '!'};
    text += term.negated;
    size_t length = strcspn(text, "=");
    g_assert(length < sizeof term.path);
    memcpy(term.path, text, length);
    term.value = text[length] ? text + length + 1 : NULL;
    return term;
}

static bool term_holds(const char *text, const json_t *object)
{
    Term term = read_term(text);
    const json_t *value = vr_json_at(object, term.path);
    const char *word =
        json_is_boolean(value) ? json_is_true(value) ? "true" : "false" : json_string_value(value);
    return (value && (!term.value || vr_str_equal(word, term.value))) != term.negated;
}

static bool refuses(const VrPairing *pairing, const json_t *object)
{
    g_auto(GStrv) cases = g_strsplit(pairing->refused, " or ", -1);
    for (char **each = cases; *each; each++) {
        g_auto(GStrv) terms = g_strsplit(*each, " and ", -1);
        char **term = terms;
        while (*term && term_holds(*term, object))
            term++;
        if (!*term)
            return true;
    }
    return false;
}

static bool check_object(const VrField *declared, const json_t *object, const char *path, GError **error)
{
    for (const VrPairing *pairing = declared->pairings; pairing && pairing->refused; pairing++) {
        if (refuses(pairing, object)) {
            g_autofree char *field = g_strjoin(".", path, pairing->field, NULL);
            return vr_fail_field(error, field, "%s", pairing->message);
        }
    }
    for (const VrField *field = declared->fields; field->name; field++) {
        const json_t *value = field->fields ? json_object_get(object, field->name) : NULL;
        if (!value)
            continue;
        g_autofree char *field_path = vr_field_path(path, field->name);
        if (field->type == VR_FIELD_OBJECT && !check_object(field, value, field_path, error))
            return false;
        for (size_t i = 0; i < json_array_size(value); i++) {
            g_autofree char *item_path = g_strdup_printf("%s[%zu]", field_path, i);
            if (!check_object(field, json_array_get(value, i), item_path, error))
                return false;
        }
    }
    return true;
}

bool vr_pairings_check(const VrField *fields, const json_t *object, GError **error)
{
    return check_object(&(VrField){.fields = fields}, object, "", error);
}

/* Kubernetes keeps the blank values that vr_schema_check() drops, so they must count as not set. */
static void append_comparison(GString *cel, const char *access, const VrField *field, const char *value)
{
    if (value)
        g_string_append_printf(cel, field->type == VR_FIELD_BOOLEAN ? " && %s == %s" : " && %s == '%s'",
                               access, value);
    else if (field->type == VR_FIELD_STRING || field->type == VR_FIELD_REFERENCE)
        g_string_append_printf(cel, " && %s != ''", access);
    else if (field->type == VR_FIELD_LIST || field->type == VR_FIELD_RECORDS || field->type == VR_FIELD_MAP)
        g_string_append_printf(cel, " && size(%s) > 0", access);
}

static void append_term(GString *cel, const char *text, const VrField *fields)
{
    Term term = read_term(text);
    g_auto(GStrv) names = g_strsplit(term.path, ".", -1);
    g_autoptr(GString) access = g_string_new("self");
    g_string_append(cel, term.negated ? "!(" : "");
    for (char **name = names; *name; name++) {
        const VrField *field = vr_field_find(fields, *name);
        g_assert(field && field->type != VR_FIELD_QUANTITY);
        /* A reference has no one type, and CEL's type checker does not see such fields. */
        if (field->type == VR_FIELD_REFERENCE)
            g_string_append_c(g_string_prepend(access, "dyn("), ')');
        g_string_append_printf(access, ".%s", *name);
        g_string_append_printf(cel, "%shas(%s)", name == names ? "" : " && ", access->str);
        if (!name[1])
            append_comparison(cel, access->str, field, term.value);
        fields = field->fields;
    }
    g_string_append(cel, term.negated ? ")" : "");
}

json_t *vr_pairing_to_cel(const VrPairing *pairing, const VrField *fields)
{
    g_autoptr(GString) cel = g_string_new(NULL);
    g_auto(GStrv) cases = g_strsplit(pairing->refused, " or ", -1);
    bool is_missing = false;
    for (char **each = cases; *each; each++) {
        g_auto(GStrv) terms = g_strsplit(*each, " and ", -1);
        for (char **term = terms; *term; term++) {
            g_string_append(cel, term != terms ? " && " : each != cases ? " || " : "");
            append_term(cel, *term, fields);
            is_missing |= **term == '!' && vr_str_equal(*term + 1, pairing->field);
        }
    }
    /* With either reason, the API server quotes no value. */
    return json_pack("{so ss ss so*}", "rule", json_sprintf("!(%s)", cel->str), "message", pairing->message,
                     "reason", is_missing ? "FieldValueRequired" : "FieldValueForbidden", "fieldPath",
                     pairing->field ? json_sprintf(".%s", pairing->field) : NULL);
}
