/* Properties, and the format of their files. */
#include "groovy/methods/tables.h"
#include "varroa/groovy/data.h"

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t\f");
}

static gunichar read_unit(const char *at)
{
    gunichar unit = 0;
    if (at[0] != '\\' || at[1] != 'u' || strspn(at + 2, "0123456789abcdefABCDEF") < 4)
        return 0;
    for (int i = 2; i < 6; i++)
        unit = unit << 4 | (gunichar)g_ascii_xdigit_value(at[i]);
    return unit;
}

/* Reads up to the end of the logical line, or to one of @stops. */
static const char *read_escaped(const char *at, const char *stops, GString *out)
{
    while (*at && !strchr("\r\n", *at) && !strchr(stops, *at)) {
        gunichar unit = read_unit(at);
        if (unit) {
            gunichar low = unit >> 10 == 0x36 ? read_unit(at + 6) : 0;
            bool is_pair = low >> 10 == 0x37;
            g_string_append_unichar(out, is_pair ? 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff)) : unit);
            at += is_pair ? 12 : 6;
        } else if (*at != '\\') {
            g_string_append_c(out, *at++);
        } else if (!at[1] || strchr("\r\n", at[1])) {
            at = skip_blanks(at + 1 + (g_str_has_prefix(at + 1, "\r\n") ? 2 : at[1] != '\0'));
        } else {
            const char *letters = "tnrf", *letter = strchr(letters, at[1]);
            g_string_append_c(out, letter ? "\t\n\r\f"[letter - letters] : at[1]);
            at += 2;
        }
    }
    return at;
}

void vr_properties_parse(VrGroovy *groovy, const char *at, VrValue into)
{
    while (*(at += strspn(at, " \t\f\r\n"))) {
        if (strchr("#!", *at)) {
            at += strcspn(at, "\r\n");
            continue;
        }
        g_autoptr(GString) key = g_string_new(NULL), value = g_string_new(NULL);
        at = skip_blanks(read_escaped(at, "=: \t\f", key));
        at = read_escaped(*at == '=' || *at == ':' ? skip_blanks(at + 1) : at, "", value);
        vr_map_put(groovy, into, key->str, vr_value_string(groovy, value->str));
    }
}

static VrValue load(VrGroovy *groovy, const Call *call)
{
    VrValue charset = vr_value_string(groovy, "ISO-8859-1");
    VrValue text =
        TRY(vr_invoke_named(groovy, call->at[0], "getText", &charset, vr_is_a(call->at[0], "InputStream")));
    vr_properties_parse(groovy, vr_value_text(groovy, text), call->self);
    return VR_NULL;
}

static VrValue get_property(VrGroovy *groovy, const Call *call)
{
    VrValue value = vr_map_get(call->self, vr_value_text(groovy, call->at[0]));
    return value.variant == TYPE_STRING ? value : call->at[1];
}

static VrValue set_property(VrGroovy *groovy, const Call *call)
{
    return vr_invoke_named(groovy, call->self, "put",
                           (VrValue[]){vr_string_of(groovy, call->at[0]), vr_string_of(groovy, call->at[1])},
                           2);
}

static VrValue copy_as(VrGroovy *groovy, const char *class, VrValue map)
{
    VrValue copy = vr_collection_named(groovy, class);
    for (size_t i = 0; i < vr_map_size(map) && vr_groovy_spend(groovy, 1); i++)
        vr_map_set(groovy, copy, vr_map_key_at(map, i), vr_map_value_at(map, i));
    return copy;
}

VrValue vr_properties_as_map(VrGroovy *groovy, VrValue map)
{
    return copy_as(groovy, "HashMap", copy_as(groovy, "Properties", map));
}

static VrValue names(VrGroovy *groovy, const Call *call)
{
    return vr_view_immutable(
        groovy, vr_view_new(groovy, VIEW_KEYS, TYPE_SET, copy_as(groovy, "HashMap", call->self)));
}

const Method vr_properties_methods[] = {{"load", "R", load},
                                        {"getProperty", "s|o", get_property},
                                        {"setProperty", "ss", set_property},
                                        {"stringPropertyNames", "", names},
                                        {NULL}};
