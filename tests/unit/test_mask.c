#include "support.h"
#include "varroa/model/mask.h"

static VrMasks *masks_for(const char *const *secrets)
{
    VrMasks *masks = vr_masks_new();
    for (; *secrets; secrets++)
        vr_masks_add(masks, *secrets, strlen(*secrets), SIZE_MAX);
    return masks;
}

static VrMasker *masker_for(const char *const *secrets)
{
    g_autoptr(VrMasks) masks = masks_for(secrets);
    return vr_masker_new(masks);
}

/* Feeds @text in random pieces, or whole without @random. */
static char *masked(const char *const *secrets, const char *text, GRand *random)
{
    g_autoptr(VrMasker) masker = masker_for(secrets);
    GByteArray *out = g_byte_array_new();
    for (size_t left = strlen(text), count; left > 0; text += count, left -= count) {
        count = random ? (size_t)g_rand_int_range(random, 1, g_rand_boolean(random) ? 5 : 80) : left;
        count = MIN(count, left);
        vr_masker_feed(masker, text, count, out);
    }
    vr_masker_finish(masker, out);
    return (char *)g_byte_array_free(g_byte_array_append(out, (const guint8 *)"", 1), FALSE);
}

static void expect(const char *const *secrets, const char *text, const char *wanted)
{
    g_autofree char *got = masked(secrets, text, NULL);
    cr_assert_str_eq(got, wanted);
}

Test(mask, the_forms_in_which_a_secret_shows)
{
    expect(LIST("hunter2\n"), "is hunter2!", "is ****!");
    expect(LIST("{\n  first line\r\n  second line\n}"), "> first line\r\n> second line\r\n}",
           "> ****\r\n> ****\r\n}");
    expect(LIST("it's mine"), "+ echo 'it'\\''s mine'", "+ echo '****'");
    expect(LIST("it's mine"), "+ echo 'it'\"'\"'s mine'", "+ echo '****'");
    expect(LIST("pässword"), "+ echo $'p\\303\\244ssword'", "+ echo $'****'");
    expect(LIST("hunter2-token"), "aHVudGVyMi10b2tlbg==", "****");
    expect(LIST("hunter2-token"), "dXNlcjpodW50ZXIyLXRva2Vu", "dXNlcjpo****");
    expect(LIST("", " \n"), "a \n b", "a \n b");
}

Test(mask, base64_is_hidden_when_it_is_wrapped)
{
    const char *token =
        "github_pat_0123456789abcdefghijklmnopqrstuvwxyz_ABCDEFGHIJKLMNOPQRSTUVWXYZ_9876543210_zyxwvutsr";
    g_autofree char *encoded = g_base64_encode((const guchar *)token, strlen(token));
    for (int width = 64; width <= 76; width += 12) {
        g_autofree char *wrapped = g_strdup_printf("%.*s\n%s\n", width, encoded, encoded + width);
        expect(LIST(token), wrapped, "****\n****\n");
    }
}

Test(mask, holds_back_only_what_could_become_a_secret)
{
    g_autoptr(VrMasker) masker = masker_for(LIST("secret"));
    g_autoptr(GByteArray) out = g_byte_array_new();
    vr_masker_feed(masker, "\0\xff sec", 6, out);
    cr_assert(out->len == 3 && vr_masker_held(masker) == 3);
    vr_masker_feed(masker, "ret", 3, out);
    cr_assert(out->len == 7 && vr_masker_held(masker) == 0);
    cr_assert_arr_eq(out->data, "\0\xff ****", 7);
}

/* The slow and obvious way: stars for each stretch of occurrences that overlap. */
static char *masked_naively(const char *const *secrets, const char *text)
{
    GString *out = g_string_new(NULL);
    for (size_t at = 0, hidden_until = 0; text[at]; at++) {
        size_t longest = 0;
        for (const char *const *secret = secrets; *secret; secret++)
            longest = g_str_has_prefix(text + at, *secret) ? MAX(longest, strlen(*secret)) : longest;
        if (at >= hidden_until)
            g_string_append_len(out, longest ? "****" : text + at, longest ? 4 : 1);
        hidden_until = MAX(hidden_until, at + longest);
    }
    return g_string_free(out, FALSE);
}

Test(mask, overlapping_secrets_are_hidden_wherever_the_stream_is_split)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(14);
    for (int round = 0; round < 4000; round++) {
        int more = round % 2 ? 0 : round % 37; /* only long secrets let text be skipped */
        g_autofree char *first = compose(random, LIST("a", "b"), 1 + more, 5 + more, "");
        g_autofree char *second = compose(random, LIST("a", "b", "c"), 2 + more, 5 + more, "");
        g_autofree char *text =
            compose(random, LIST("a", "b", "c", "-", "-------", first, second), 0, 12, "");
        g_autofree char *wanted = masked_naively(LIST(first, second), text);
        g_autofree char *got = masked(LIST(first, second), text, random);
        cr_assert_str_eq(got, wanted, "%s and %s in %s gave %s", first, second, text, got);
    }
}

Test(mask, a_stream_hides_what_is_added_while_it_runs_unless_it_is_detached)
{
    g_autoptr(VrMasks) masks = masks_for(LIST("secret"));
    g_autoptr(VrMasker) following = vr_masker_new(masks), detached = vr_masker_new_detached(masks);
    g_autoptr(GByteArray) out = g_byte_array_new();
    vr_masker_feed(following, "a sec", 5, out);
    vr_masks_add(masks, "second", 6, SIZE_MAX);
    vr_masker_feed(following, "ond secret", 10, out);
    cr_assert(out->len == 11 && memcmp(out->data, "a **** ****", 11) == 0);
    g_autofree char *got = vr_masker_scrub(detached, "second secret");
    cr_assert_str_eq(got, "second ****");
}

/* Large secrets between the small ones keep those in separate matchers. */
Test(mask, secrets_that_overlap_are_hidden_whenever_each_was_added)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(21);
    for (int round = 0; round < 20; round++) {
        g_autofree char *first = compose(random, LIST("a", "b"), 2, 9, "");
        g_autofree char *second = compose(random, LIST("a", "b", "c"), 2, 9, "");
        g_autofree char *large = compose(random, LIST("X", "Y"), 9000, 9000, "");
        g_autoptr(VrMasks) masks = masks_for(LIST(first, large, second));
        for (int i = 0; i < 200; i++) {
            g_autofree char *text = compose(random, LIST("a", "b", "c", "-", first, second), 1, 12, "");
            g_autofree char *wanted = masked_naively(LIST(first, second), text);
            g_autofree char *unrelated = g_strdup_printf("Z%dZ", i);
            g_autoptr(VrMasker) masker = vr_masker_new(masks);
            g_autoptr(GByteArray) out = g_byte_array_new();
            size_t split = (size_t)g_rand_int_range(random, 0, (gint32)strlen(text));
            vr_masker_feed(masker, text, split, out);
            vr_masks_add(masks, unrelated, strlen(unrelated), SIZE_MAX);
            vr_masker_feed(masker, text + split, strlen(text + split) + 1, out);
            cr_assert_str_eq((char *)out->data, wanted, "%s and %s in %s", first, second, text);
        }
    }
}

Test(mask, another_run_is_told_only_of_the_secrets_that_a_text_shows)
{
    g_autofree char *filler = g_strnfill(9000, 'x'), *file = g_strconcat("key = value\n", filler, NULL);
    g_autoptr(VrMasks) masks = masks_for(LIST("pa ss", "other", file));
    g_autoptr(GPtrArray) none = vr_masks_find_in(masks, "plain");
    g_autoptr(GPtrArray) escaped = vr_masks_find_in(masks, "https://u:pa%20ss@host");
    g_autoptr(GPtrArray) line = vr_masks_find_in(masks, "with key = value");
    cr_assert(none->len == 0 && escaped->len == 1 && line->len == 1);
    cr_assert_str_eq(g_bytes_get_data(escaped->pdata[0], NULL), "pa ss");
    cr_assert_str_eq(g_bytes_get_data(line->pdata[0], NULL), "key = value");
}

Test(mask, a_secret_whose_forms_pass_the_limit_is_refused)
{
    g_autoptr(VrMasks) masks = vr_masks_new();
    cr_assert(vr_masks_add(masks, "abc", 3, 3) && vr_masks_add(masks, "abc", 3, 3));
    cr_assert(!vr_masks_add(masks, "a&c", 3, 6) && vr_masks_count(masks) == 1);
}
