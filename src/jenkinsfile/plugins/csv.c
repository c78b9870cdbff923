/* readCSV and writeCSV, in the format of RFC 4180. A record is a list of its fields. */
#include <string.h>

#include "jenkinsfile/flow.h"

/* Gives where the field ends, or NULL if its quotes do not. */
static const char *read_field(const char *at, GString *field)
{
    g_string_truncate(field, 0);
    if (*at != '"')
        return at + g_string_append_len(field, at, (gssize)strcspn(at, ",\r\n"))->len;
    for (at++; *at; at++) {
        if (*at == '"' && *++at != '"') {
            at += strspn(at, " \t");
            return strchr(",\r\n", *at) ? at : NULL;
        }
        g_string_append_c(field, *at);
    }
    return NULL;
}

static VrValue run_read(VrStepCall *step)
{
    VrGroovy *groovy = step->groovy;
    const char *at = vr_json_str(step->arguments, "text");
    if (!at && !step->context.agent.handle)
        return vr_abort(step->flow, "readCSV needs a node to read a file");
    at = at
             ?: vr_value_text(groovy,
                              vr_try(vr_flow_read_text(step->flow, vr_json_text(step->arguments, "file"))));
    at += g_str_has_prefix(at, "\xEF\xBB\xBF") ? 3 : 0;
    VrValue records = vr_list_new(groovy);
    g_autoptr(GString) field = g_string_new(NULL);
    while (*(at += strspn(at, "\r\n")) && !vr_thrown(vr_groovy_halted(groovy))) {
        VrValue record = vr_list_new(groovy);
        do {
            if (!(at = read_field(at, field)))
                return vr_throw(groovy, "IOException", "record %zu of the CSV has a stray quotation mark",
                                vr_list_size(records) + 1);
            vr_list_add(groovy, record, vr_value_string(groovy, field->str));
        } while (*at == ',' && at++);
        vr_list_add(groovy, records, record);
    }
    return records;
}

static bool check_read(const json_t *arguments, GError **error)
{
    return vr_arguments_one_of(arguments, "file", "text", error);
}

static VrValue run_write(VrStepCall *step)
{
    g_autoptr(GString) out = g_string_new(NULL);
    const json_t *record, *value;
    size_t i, j;
    json_array_foreach (json_object_get(step->arguments, "records"), i, record) {
        if (!json_is_array(record))
            return vr_abort(step->flow, "each of the records of writeCSV must be a list");
        json_array_foreach (record, j, value) {
            g_autoptr(GString) field = g_string_new(
                json_is_null(value) ? ""
                                    : vr_value_text(step->groovy, vr_value_from_json(step->groovy, value)));
            bool quotes = field->len ? strpbrk(field->str, ",\"\r\n") || (guchar)*field->str <= '#' ||
                                           (guchar)field->str[field->len - 1] <= ' '
                                     : j == 0;
            g_string_replace(field, "\"", "\"\"", 0);
            g_string_append_printf(out, quotes ? "%s\"%s\"" : "%s%s", j ? "," : "", field->str);
        }
        g_string_append(out, "\r\n");
    }
    return vr_flow_write_file(step->flow, vr_json_text(step->arguments, "file"), out->str, out->len, false);
}

static const VrSymbol steps[] = {
    {"readCSV", "file text", 0, run_read, check_read},
    {"writeCSV", "file! records!:any", VR_NEEDS_NODE, run_write},
    {0},
};

const VrFamily vr_csv_symbols[] = {{VR_STEPS, "step", steps}, {0}};
