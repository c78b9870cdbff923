#include "support.h"
#include "varroa/base/text.h"
#include "varroa/model/workspace.h"

Test(workspace, the_one_that_a_path_is_in)
{
    static const char *const cases[][2] = {
        {"/r/jobs/a-box/app", "app"},       {"/r/jobs/a-box/_/app@2/sub", "_/app@2"},
        {"C:\\r\\jobs\\a-box\\_/x", "_/x"}, {"/r/jobs/a-box2/app", NULL},
        {"/r/jobs/a-box/../app", NULL},     {"/r/jobs/a-box/_/", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = vr_workspace_at("a-box", cases[i][0]);
        cr_assert(vr_str_equal(name, cases[i][1]), "%s", cases[i][0]);
    }
}

Test(workspace, a_list_holds_only_names_that_are_safe_to_remove)
{
    g_autoptr(VrWorkspaceList) list = vr_workspace_list_parse(
        "owner .. x@y\nowner a-box x@y\n./\n./_\n./_/\n./..\n./_/..\n./a/b\n./.owner\n"
        "./a b\n./_/app@2\n./job\n./cut-sho");
    cr_assert_eq(list->names->len, 2);
    cr_assert_str_eq(list->names->pdata[0], "_/app@2");
    cr_assert_str_eq(list->names->pdata[1], "job");
    cr_assert(g_hash_table_size(list->owners) == 1 && g_hash_table_contains(list->owners, "a-box"));
}
