#include "marks.h"
#include "support.h"

static bool keep_bytes(void *seen, const char *bytes, size_t length)
{
    g_string_append_len(seen, bytes, (gssize)length);
    return true;
}

static bool keep_mark(void *seen, const char *word, const char *rest)
{
    g_string_append_printf(seen, "<%s|%s>", word, rest);
    return strcmp(word, "stop") != 0;
}

static const VrMarkHandlers handlers = {keep_bytes, keep_mark};

Test(marks, come_out_the_same_wherever_the_reads_fall)
{
    static const char stream[] =
        "a\036\036tag begin\nb\036ta\036tagx \n\0c\036tag end 0 12\n\036tag finished\n";
    static const char expected[] = "a\036<begin|>b\036ta\036tagx \n\0c<end|0 12><finished|>";
    for (size_t first = 0; first < sizeof stream; first++) {
        for (size_t second = first; second < sizeof stream; second++) {
            g_autoptr(GString) carried = g_string_new(NULL);
            g_autoptr(GString) seen = g_string_new(NULL);
            vr_marks_split("tag", carried, stream, first, &handlers, seen);
            vr_marks_split("tag", carried, stream + first, second - first, &handlers, seen);
            vr_marks_split("tag", carried, stream + second, sizeof stream - 1 - second, &handlers, seen);
            cr_assert_eq(seen->len, sizeof expected - 1);
            cr_assert_arr_eq(seen->str, expected, seen->len);
        }
    }
}

Test(marks, one_that_never_ends_is_not_hoarded)
{
    g_autoptr(GString) carried = g_string_new(NULL);
    g_autoptr(GString) seen = g_string_new(NULL);
    vr_marks_split("tag", carried, "\036tag ", 5, &handlers, seen);
    for (int i = 0; i < 1000; i++)
        vr_marks_split("tag", carried, "0123456789", 10, &handlers, seen);
    cr_assert_eq(seen->len, 10005);
}

Test(marks, a_handler_can_stop_the_splitting)
{
    g_autoptr(GString) carried = g_string_new(NULL);
    g_autoptr(GString) seen = g_string_new(NULL);
    vr_marks_split("t", carried, "a\036t stop\nb", 10, &handlers, seen);
    cr_assert_str_eq(seen->str, "a<stop|>");
}
