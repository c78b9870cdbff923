#include "support.h"
#include "varroa/model/label_expr.h"

static bool in_list(const void *labels, const char *atom)
{
    return g_strv_contains(labels, atom);
}

static bool matches(const char *text, const char *const *labels)
{
    g_autoptr(VrLabelExpr) expr = vr_label_expr_parse(text, NULL);
    cr_assert_not_null(expr, "%s", text);
    return vr_label_expr_matches(expr, in_list, labels);
}

Test(label_expr, operators_bind_as_in_jenkins)
{
    for (int bits = 0; bits < 8; bits++) {
        bool a = bits & 1, b = bits & 2, c = bits & 4;
        const char *const *labels = LIST(a ? "a" : "", b ? "b" : "", c ? "c" : "");
        cr_assert_eq(matches("a || b && c", labels), a || (b && c));
        cr_assert_eq(matches("!a&&b||c", labels), (!a && b) || c);
        cr_assert_eq(matches("a||b->c", labels), !(a || b) || c);
        cr_assert_eq(matches("a<->b->c", labels), a == (!b || c));
        cr_assert_eq(matches("a <-> b <-> c", labels), (a == b) == c);
        cr_assert_eq(matches("!(!(a\t|| b)) && c", labels), (a || b) && c);
        cr_assert(matches(" ", labels));
    }
}

Test(label_expr, atoms)
{
    cr_assert(matches("x86-64 && jdk=17.0 && a-", LIST("x86-64", "jdk=17.0", "a-")));
    cr_assert(matches("a-->b", LIST("a-", "b")));
    cr_assert_not(matches("a-->b", LIST("a-")));
    cr_assert(matches("\"a && \\\"b\\\"\\t\"", LIST("a && \"b\"\t")));
    cr_assert_not(matches("Linux", LIST("linux")));
}

Test(label_expr, errors_give_the_column)
{
    const char *const cases[][2] = {{"a->b->c", "column 5"}, {"!!a", "column 2"},     {"a b", "column 3"},
                                    {"a & b", "column 3"},   {"(a", "column 3"},      {"é ||", "column 5"},
                                    {"\"a", "column 3"},     {"\"\\x\"", "column 2"}, {"'a'", "column 1"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        cr_assert_null(vr_label_expr_parse(cases[i][0], &error), "%s", cases[i][0]);
        cr_assert_not_null(strstr(error->message, cases[i][1]), "%s: %s", cases[i][0], error->message);
    }
}

Test(label_expr, any_text_parses_or_says_why_not)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 20000; round++) {
        g_autofree char *text = compose(
            random, LIST("a", "b", "-", ">", "<", "&&", "||", "!", "(", ")", "\"", "\\", " "), 1, 7, "");
        g_autoptr(GError) error = NULL;
        g_autoptr(VrLabelExpr) expr = vr_label_expr_parse(text, &error);
        cr_assert_neq(expr == NULL, error == NULL, "%s", text);
        if (expr && text[strspn(text, " ")]) {
            g_autofree char *negated = g_strdup_printf("!(%s)", text);
            cr_assert_neq(matches(text, LIST("a")), matches(negated, LIST("a")), "%s", text);
        }
    }
}
