#include "support.h"
#include "varroa/base/encoding.h"

static void expect_text(const char *bytes, size_t length, const char *encoding, VrDecodeMode mode,
                        const char *wanted)
{
    g_autoptr(GString) text = vr_text_decode(bytes, length, encoding, mode);
    cr_expect_str_eq(text ? text->str : "refused", wanted);
}
#define STRICT(literal, encoding, wanted)                                                                    \
    expect_text(literal, sizeof(literal) - 1, encoding, VR_DECODE_STRICT, wanted)
#define REPLACING(literal, encoding, wanted)                                                                 \
    expect_text(literal, sizeof(literal) - 1, encoding, VR_DECODE_REPLACING, wanted)

Test(encoding, a_byte_order_mark_comes_before_the_named_encoding)
{
    STRICT("\xff\xfe\xe9\0", NULL, "é");
    STRICT("\xfe\xff\0\xe9\xd8\x3d\xde\0", VR_WINDOWS_1252, "é\U0001F600");
    STRICT("\xe9\x80", VR_WINDOWS_1252, "é€");
    STRICT("\xe9", NULL, "\xe9");
    expect_text(NULL, 0, NULL, VR_DECODE_STRICT, "");
    expect_text(NULL, 0, VR_WINDOWS_1252, VR_DECODE_STRICT, "");
}

Test(encoding, a_bad_sequence_is_refused_or_replaced)
{
    STRICT("x\x81y", VR_WINDOWS_1252, "refused");
    REPLACING("x\x81y", VR_WINDOWS_1252, "x\ufffdy");
    STRICT("\xff\xfex\0y", NULL, "refused");
    REPLACING("\xff\xfex\0y", NULL, "x\ufffd");
    REPLACING("\xfe\xff\xd8\x3d\0x\xde\0\0y", NULL, "\ufffdx\ufffdy");
    REPLACING("x", "unheard-of", "refused");
}

Test(encoding, nothing_is_lost_between_chunks_or_at_the_end)
{
    g_autofree char *euros = g_strnfill(10000, '\x80');
    g_autoptr(GString) text = vr_text_decode(euros, 10000, VR_WINDOWS_1252, VR_DECODE_STRICT);
    cr_expect_eq(g_utf8_strlen(text->str, -1), 10000);
    cr_expect_eq(text->len, 30000);
    /* This converter keeps each letter until it has seen that no accent follows. */
    STRICT("xa", "WINDOWS-1258", "xa");
}
