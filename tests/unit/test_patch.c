#include "support.h"
#include "varroa/base/patch.h"

Test(patch, a_merge_patch_leads_from_one_object_to_another)
{
    json_auto_t *objects = json_of(
        "[{}, {'a': 1}, {'a': {'b': [1], 'c': 2}}, {'a': {'b': [2]}, 'd': {}}, {'a': [{'b': 1}], 'd': 'x'}]");
    size_t count = json_array_size(objects);
    for (size_t pair = 0; pair < count * count; pair++) {
        const json_t *from = json_array_get(objects, pair / count),
                     *to = json_array_get(objects, pair % count);
        json_auto_t *patch = vr_merge_patch_between(from, to);
        json_auto_t *result = vr_merge_patch_apply(from, patch);
        cr_assert(json_equal(result, to));
        cr_assert_eq(json_object_size(patch) == 0, from == to);
    }
}

Test(patch, json_patch_operations)
{
    const char *const cases[][2] = {
        {"[{'op': 'add', 'path': '/l/-', 'value': 3}, {'op': 'add', 'path': '/l/0', 'value': 0}]",
         "{'l': [0, 1, 2, 3], 'a/b~': 1}"},
        {"[{'op': 'remove', 'path': '/a~1b~0'}, {'op': 'replace', 'path': '/l/1', 'value': 9}]",
         "{'l': [1, 9]}"},
        {"[{'op': 'test', 'path': '/l', 'value': [1, 2]}, {'op': 'copy', 'from': '/l/0', 'path': '/c'}]",
         "{'l': [1, 2], 'a/b~': 1, 'c': 1}"},
        {"[{'op': 'move', 'from': '/l/0', 'path': '/l/1'}]", "{'l': [2, 1], 'a/b~': 1}"},
        {"[{'op': 'add', 'path': '/l/3', 'value': 0}]", NULL},
        {"[{'op': 'replace', 'path': '/absent', 'value': 0}]", NULL},
        {"[{'op': 'add', 'path': '/a/b/c', 'value': 0}]", NULL},
        {"[{'op': 'frob', 'path': '/l'}]", NULL},
        {"{}", NULL},
    };
    json_auto_t *document = json_of("{'l': [1, 2], 'a/b~': 1}");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *operations = json_of(cases[i][0]);
        json_auto_t *wanted = cases[i][1] ? json_of(cases[i][1]) : NULL;
        json_auto_t *result = vr_json_patch_apply(document, operations, NULL);
        cr_assert(vr_json_same(result, wanted), "%s", cases[i][0]);
    }
}

Test(patch, copying_cannot_grow_without_bound)
{
    json_auto_t *document = json_of("{'l': ['0123456789']}");
    json_auto_t *operations = json_array();
    for (int i = 0; i < 60; i++)
        json_array_append_new(operations, json_of("{'op': 'copy', 'from': '/l', 'path': '/l/-'}"));
    cr_assert_null(vr_json_patch_apply(document, operations, NULL));
}
