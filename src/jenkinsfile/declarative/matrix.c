/* The cells of a matrix. */
#include "declarative.h"

#define MAX_COMBINATIONS 20000 /* before any is excluded */

static const char *name_of(const VrSyntax *axis)
{
    return vr_literal_name(vr_section(axis, "name")->children[0]);
}

bool vr_matrix_lists(const VrSyntax *values, const char *value)
{
    bool is_listed = false;
    for (unsigned i = 0; i < values->count; i++)
        is_listed |= vr_str_equal(values->children[i]->text, value);
    return is_listed;
}

static bool selects(const VrSyntax *axis, const json_t *cell)
{
    const VrSyntax *wanted = vr_section(axis, "values"), *listed = wanted ?: vr_section(axis, "notValues");
    const char *value = json_string_value(json_object_get(cell, name_of(axis)));
    return vr_matrix_lists(listed, value) == (wanted != NULL);
}

static bool is_excluded(const VrSyntax *excludes, const json_t *cell)
{
    for (unsigned i = 0; excludes && i < excludes->count; i++) {
        const VrSyntax *axes = vr_statements_of(excludes->children[i]);
        unsigned selecting = 0;
        while (selecting < axes->count && selects(vr_statements_of(axes->children[selecting]), cell))
            selecting++;
        if (selecting == axes->count)
            return true;
    }
    return false;
}

json_t *vr_matrix_cells(const VrSyntax *matrix)
{
    const VrSyntax *axes = vr_section_block(matrix, "axes"), *excludes = vr_section_block(matrix, "excludes");
    size_t total = 1;
    for (unsigned i = 0; i < axes->count && total <= MAX_COMBINATIONS; i++)
        total *= vr_section(vr_statements_of(axes->children[i]), "values")->count;
    if (total > MAX_COMBINATIONS || axes->count > VR_MATRIX_MAX_AXES ||
        (excludes && excludes->count > VR_MATRIX_MAX_CELLS))
        return NULL;

    json_auto_t *cells = json_array();
    for (size_t number = 0; number < total && json_array_size(cells) <= VR_MATRIX_MAX_CELLS; number++) {
        json_auto_t *cell = json_object();
        /* The first axis changes fastest. */
        for (size_t i = 0, rest = number; i < axes->count; i++) {
            const VrSyntax *axis = vr_statements_of(axes->children[i]), *values = vr_section(axis, "values");
            json_object_set_new(cell, name_of(axis),
                                json_string(values->children[rest % values->count]->text));
            rest /= values->count;
        }
        if (!is_excluded(excludes, cell))
            json_array_append(cells, cell);
    }
    return json_array_size(cells) <= VR_MATRIX_MAX_CELLS ? json_incref(cells) : NULL;
}
