#include "support.h"
#include "varroa/base/crypto.h"

Test(crypto, a_sealed_value_opens_only_whole_and_in_its_place)
{
    VrKey key = vr_key_derive("secret", "one"), other = vr_key_derive("secret", "two");
    g_autoptr(GBytes) sealed = vr_seal(&key, "row", "plain", 5);
    gsize length;
    const void *bytes = g_bytes_get_data(sealed, &length);
    g_autoptr(GBytes) opened = vr_unseal(&key, "row", bytes, length);
    cr_assert_str_eq(g_bytes_get_data(opened, NULL), "plain");

    cr_assert_null(vr_unseal(&other, "row", bytes, length));
    cr_assert_null(vr_unseal(&key, "another row", bytes, length));
    for (size_t i = 0; i < length; i++) {
        g_autofree guchar *flipped = g_memdup2(bytes, length);
        flipped[i] ^= 1;
        cr_assert_null(vr_unseal(&key, "row", flipped, length));
        cr_assert_null(vr_unseal(&key, "row", bytes, i));
    }
    g_autoptr(GBytes) again = vr_seal(&key, "row", "plain", 5);
    cr_assert_not(g_bytes_equal(sealed, again));
}

Test(crypto, base64_is_strict_but_may_be_wrapped)
{
    g_autoptr(GBytes) wrapped = vr_base64_decode("aGVs\r\nbG8=\n");
    cr_assert_eq(g_bytes_get_size(wrapped), 5);
    cr_assert_arr_eq(g_bytes_get_data(wrapped, NULL), "hello", 5);
    for (const char *const *text = LIST("hello", "aGVsbG8", "aGV=bG8=", "a===", "pass-word!!!"); *text;
         text++)
        cr_assert_null(vr_base64_decode(*text), "%s", *text);
}

Test(crypto, nothing_equals_an_absent_secret)
{
    cr_assert(vr_secret_equal("same", "same"));
    cr_assert_not(vr_secret_equal("same", "sam"));
    cr_assert_not(vr_secret_equal("same", "samf"));
    cr_assert_not(vr_secret_equal(NULL, NULL));
}
