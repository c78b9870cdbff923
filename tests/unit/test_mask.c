#include "support.h"
#include "varroa/model/mask.h"

static VrMasker *masker_for(const char *const *secrets)
{
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (; *secrets; secrets++)
        g_ptr_array_add(values, g_bytes_new(*secrets, strlen(*secrets)));
    return vr_masker_new(values);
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
    for (int round = 0; round < 20000; round++) {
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
