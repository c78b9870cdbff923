#include "output.h"

#include <stdio.h>

#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/base/yaml.h"

#define MAX_CELL_BYTES 2000

struct VrTable {
    GPtrArray *cells; /* a NULL ends each row */
    GArray *widths;
    guint column;
};

bool vr_format_read(const VrArgs *args, VrFormat *format, GError **error)
{
    static const char *const names[] = {"table", "wide", "yaml", "json", "name"};
    const char *given = vr_args_get(args, "output") ?: "table";
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (vr_str_equal(given, names[i])) {
            *format = (VrFormat)i;
            return true;
        }
    }
    return vr_fail(error, VR_ERROR_USAGE, "unknown format \"%.40s\"; -o takes wide, yaml, json or name",
                   given);
}

bool vr_print_as_data(VrFormat format, const json_t *value)
{
    if (format != VR_FORMAT_YAML && format != VR_FORMAT_JSON)
        return false;
    g_autofree char *text =
        format == VR_FORMAT_YAML ? vr_yaml_dump(value) : vr_json_dump(value, JSON_INDENT(2));
    printf("%s%s", text, format == VR_FORMAT_JSON ? "\n" : "");
    return true;
}

VrTable *vr_table_new(void)
{
    VrTable *table = g_new(VrTable, 1);
    *table = (VrTable){.cells = g_ptr_array_new_with_free_func(g_free),
                       .widths = g_array_new(FALSE, TRUE, sizeof(int))};
    return table;
}

void vr_table_free(VrTable *table)
{
    g_ptr_array_unref(table->cells);
    g_array_unref(table->widths);
    g_free(table);
}

static int width_of(const char *text)
{
    int width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        width += g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
    }
    return width;
}

void vr_table_add(VrTable *table, const char *text)
{
    char *cell = vr_text_printable(text && *text ? text : "-", -1, MAX_CELL_BYTES);
    g_array_set_size(table->widths, MAX(table->widths->len, table->column + 1));
    int *width = &g_array_index(table->widths, int, table->column++);
    *width = MAX(*width, width_of(cell));
    g_ptr_array_add(table->cells, cell);
}

void vr_table_take(VrTable *table, char *text)
{
    vr_table_add(table, text);
    g_free(text);
}

void vr_table_end_row(VrTable *table)
{
    g_ptr_array_add(table->cells, NULL);
    table->column = 0;
}

void vr_table_row(VrTable *table, const char *const *cells)
{
    for (; *cells; cells++)
        vr_table_add(table, *cells);
    vr_table_end_row(table);
}

void vr_table_print(VrTable *table)
{
    for (guint i = 0, column = 0; i < table->cells->len; i++) {
        const char *cell = table->cells->pdata[i];
        if (cell)
            printf("%s%*s", cell,
                   table->cells->pdata[i + 1] ? g_array_index(table->widths, int, column) - width_of(cell) + 3
                                              : 0,
                   "");
        else
            putchar('\n');
        column = cell ? column + 1 : 0;
    }
    g_ptr_array_set_size(table->cells, 0);
    fflush(stdout);
}

char *vr_ctl_text_of(const json_t *value)
{
    if (!value || json_is_null(value) || json_is_string(value))
        return g_strdup(json_string_value(value) ?: "");
    if (json_is_array(value))
        return vr_json_join(value, ",");
    if (!json_is_object(value))
        return vr_json_dump(value, 0);
    json_auto_t *keys = json_array();
    for (void *entry = json_object_iter((json_t *)value); entry;
         entry = json_object_iter_next((json_t *)value, entry))
        json_array_append_new(keys, json_string(json_object_iter_key(entry)));
    return vr_json_join(keys, ",");
}

char *vr_age_of(const char *time)
{
    int64_t then = vr_time_parse(time);
    return then ? vr_duration_format((vr_wall_ms() - then) / VR_SECOND * VR_SECOND) : NULL;
}

void vr_print_outcome(const char *kind, const char *name, const char *outcome)
{
    g_autofree char *lower = g_ascii_strdown(kind, -1);
    printf("%s/%s%s%s\n", lower, name, outcome ? " " : "", outcome ?: "");
}

void vr_note(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *raw = g_strdup_vprintf(format, values);
    va_end(values);
    g_autofree char *line = vr_text_printable(raw, -1, MAX_CELL_BYTES);
    fflush(stdout);
    fprintf(stderr, "%s\n", line);
}
