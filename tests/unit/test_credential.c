#include "support.h"
#include "varroa/base/credential.h"
#include "varroa/model/secret.h"

#define KEY                                                                                                  \
    "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\nAAAA\nBBBB\n-----END RSA PRIVATE KEY-----\n"

/* @text as some editor might save it. */
static GBytes *saved_at_random(GRand *random, const char *text, bool may_indent)
{
    const char *end = pick(random, LIST("\n", "\r\n", "\r\r\n"));
    g_autofree char *before = compose(random, LIST(end, " \n"), 0, 2, "");
    g_autofree char *after = compose(random, LIST(end, " ", "\t", "\u00a0"), 0, 3, "");
    g_autofree char *joint =
        g_strconcat(pick(random, LIST("", " \t")), end, may_indent ? pick(random, LIST("", "  ")) : "", NULL);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autofree char *joined = g_strjoinv(joint, lines);
    const char *encoding = pick(random, LIST("UTF-8", "UTF-8", "UTF-16LE", "UTF-16BE"));
    bool is_marked = strcmp(encoding, "UTF-8") != 0 || g_rand_boolean(random);
    g_autofree char *whole = g_strconcat(is_marked ? "\ufeff" : "", before,
                                         may_indent ? pick(random, LIST("", " ")) : "", joined, after, NULL);
    gsize length;
    char *bytes = g_convert(whole, -1, encoding, "UTF-8", NULL, &length, NULL);
    return g_bytes_new_take(bytes, length);
}

Test(credential, reads_the_same_however_it_was_saved)
{
    const struct {
        const char *text;
        bool may_indent;
    } cases[] = {
        {"t0ken", true},
        {"pä55  wörd", true},
        {KEY, true},
        {"-----BEGIN PGP PRIVATE KEY BLOCK-----\n\nAAAA\n-----END PGP PRIVATE KEY BLOCK-----\n", true},
        {"  users:\n  - name: a\n\n    token: b", false},
        {"-----BEGIN\n  is no key", false},
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(27);
    for (size_t round = 0; round < 2000; round++) {
        const char *text = cases[round % G_N_ELEMENTS(cases)].text;
        g_autoptr(GBytes) saved =
            saved_at_random(random, text, cases[round % G_N_ELEMENTS(cases)].may_indent);
        g_autofree char *clean =
            vr_credential_clean(g_bytes_get_data(saved, NULL), (gssize)g_bytes_get_size(saved));
        cr_assert_str_eq(clean, text);
    }
}

Test(credential, what_is_not_text_is_told_from_what_is_empty)
{
    cr_assert_null(vr_credential_clean("a\0b", 3));
    cr_assert_null(vr_credential_clean("\xff\xfe"
                                       "a",
                                       3));
    g_autofree char *blank = vr_credential_clean("\ufeff \r\n\n", -1),
                    *latin = vr_credential_clean("p\xe4\n", -1);
    cr_assert_str_eq(blank, "");
    cr_assert_str_eq(latin, "p\xe4");
}

Test(credential, a_private_key_is_taken_from_behind_its_attributes)
{
    const char *saved = "Bag Attributes\r\n  " KEY;
    g_autofree char *encoded = g_base64_encode((const guchar *)saved, strlen(saved));
    json_auto_t *secret = json_pack("{s{ss}}", "data", "ssh-privatekey", encoded);
    json_auto_t *login = vr_secret_git_login(secret, NULL);
    cr_assert_str_eq(vr_json_text(login, "privateKey"), KEY);
}
