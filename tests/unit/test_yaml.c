#include "support.h"
#include "varroa/base/yaml.h"

static GPtrArray *parse(const char *text, size_t length, GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new(text, length);
    return vr_yaml_parse("f", bytes, error);
}

static void expect_value(const char *text, const json_t *wanted)
{
    g_autoptr(GPtrArray) documents = parse(text, strlen(text), NULL);
    cr_assert(documents && documents->len == 1, "%s", text);
    cr_assert(json_equal(((VrDocument *)documents->pdata[0])->root, wanted), "%s", text);
}

Test(yaml, scalars_that_readers_disagree_on_stay_text)
{
    json_auto_t *wanted = json_of(
        "[22, -1, 0.5, true, null, '022', '0x1F', 'no', '1e3', '1.2.3', '22', '7', '99999999999999999999']");
    expect_value("[22, -1, 0.5, True, ~, 022, 0x1F, no, 1e3, 1.2.3, '22', !!str 7, 99999999999999999999]",
                 wanted);
}

Test(yaml, json_that_libyaml_cannot_read)
{
    json_auto_t *wanted = json_of("{'a': '😀'}");
    expect_value("{\"a\": \"\\ud83d\\ude00\"}", wanted);
}

Test(yaml, own_keys_beat_merged_ones_and_earlier_merges_beat_later)
{
    json_auto_t *wanted = json_of("[{'a': 1, 'b': 1}, {'b': 2, 'c': 2}, {'a': 3, 'b': 1, 'c': 2}]");
    expect_value("[&x {a: 1, b: 1}, &y {b: 2, c: 2}, {<<: [*x, *y], a: 3}]", wanted);
}

Test(yaml, an_alias_cannot_nest_past_the_limit)
{
    g_autoptr(GString) text = g_string_new("- &a0 [x]\n");
    for (int i = 1; i < 40; i++)
        g_string_append_printf(text, "- &a%d [*a%d]\n", i, i - 1);
    g_autoptr(GError) error = NULL;
    cr_assert_null(parse(text->str, text->len, &error));
    cr_assert_str_eq(error->message, "f:32: nested deeper than the limit of 32 levels");
}

Test(yaml, a_field_is_found_on_its_line_or_its_parents)
{
    const char *text = "# top\na:\n  b.c: 1\n  list:\n  - x\n  - y\n";
    g_autoptr(GPtrArray) documents = parse(text, strlen(text), NULL);
    cr_assert_eq(vr_document_line(documents->pdata[0], "a[b.c]"), 3);
    cr_assert_eq(vr_document_line(documents->pdata[0], "a.list[1]"), 6);
    cr_assert_eq(vr_document_line(documents->pdata[0], "a.listing"), 2);
}

Test(yaml, any_text_survives_being_written_and_read)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    const char *const *pieces = LIST("a", "1", ".", "-", " ", "\n", "\r", "\t", ":", "#", "'", "\"", "null",
                                     "true", "<<", "*", "é", "\uFEFF", "e", "~");
    for (int round = 0; round < 5000; round++) {
        g_autofree char *key = compose(random, pieces, 0, 3, "");
        g_autofree char *value = compose(random, pieces, 0, 4, "");
        json_auto_t *object = json_pack("{s[s]}", key, value);
        g_autofree char *text = vr_yaml_dump(object);
        expect_value(text, object);
    }
}

Test(yaml, a_damaged_file_is_read_or_refused_with_its_line)
{
    const char *valid = "a: &x {b: [1, \"two\"]}\n---\nc:\n- *x\n- <<: *x\n  d: |\n    text\n";
    const char *flips = "\xff[{*&:\"\n\t";
    for (size_t at = 0; at < strlen(valid); at++) {
        for (size_t flip = 0; flip <= strlen(flips); flip++) {
            g_autofree char *text = g_strdup(valid);
            g_autoptr(GError) error = NULL;
            text[at] = flips[flip];
            g_autoptr(GPtrArray) documents = parse(text, flip % 2 ? strlen(valid) : at + 1, &error);
            cr_assert(documents ? !error : g_regex_match_simple("^f:[0-9]+:", error->message, 0, 0), "%s",
                      text);
        }
    }
}
