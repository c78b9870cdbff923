#include "base/http/frames.h"
#include "support.h"

#define LIMIT 70000

static bool collect(void *transcript, VrOpcode opcode, const uint8_t *payload, size_t length)
{
    g_string_append_printf(transcript, "%d:", opcode);
    g_string_append_c(g_string_append_len(transcript, (const char *)payload, (gssize)length), ';');
    return opcode != VR_FRAME_CLOSE;
}

static void expect(bool masked, const char *bytes, size_t length, const char *wanted)
{
    for (size_t piece = 1; piece <= length; piece++) {
        g_autofree uint8_t *copy = g_memdup2(bytes, length);
        g_autoptr(GString) transcript = g_string_new(NULL);
        VrFrameReader reader = {masked, 8};
        bool sound = true;
        for (size_t at = 0; sound && at < length && !strstr(transcript->str, "8:"); at += piece)
            sound = vr_frames_read(&reader, copy + at, MIN(piece, length - at), collect, transcript);
        vr_frames_clear(&reader);
        cr_assert_str_eq(g_string_append(transcript, sound ? "" : "refused")->str, wanted);
    }
}
#define EXPECT(masked, bytes, wanted) expect(masked, bytes, sizeof(bytes) - 1, wanted)

Test(frames, the_examples_of_rfc_6455)
{
    EXPECT(false, "\x81\x05Hello", "1:Hello;");
    EXPECT(true, "\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58", "1:Hello;");
    EXPECT(false, "\x01\x03Hel\x89\x01p\x80\x02lo", "9:p;1:Hello;");
    g_autoptr(GByteArray) out = g_byte_array_new();
    vr_frames_write(out, VR_FRAME_PONG, (const uint8_t *)"\x37\xfa\x21\x3d", "Hello", 5);
    cr_assert_arr_eq(out->data, "\x8a\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58", 11);
}

Test(frames, what_breaks_the_protocol_is_refused_before_its_payload)
{
    EXPECT(true, "\x82\x01", "refused");
    EXPECT(false, "\x82\x81mask", "refused");
    EXPECT(false, "\xc2\x01", "refused");
    EXPECT(false, "\x83\x01", "refused");
    EXPECT(false, "\x8b\x01", "refused");
    EXPECT(false, "\x80\x01", "refused");
    EXPECT(false, "\x02\x01x\x82\x01", "refused");
    EXPECT(false, "\x09\x01", "refused");
    EXPECT(false, "\x89\x7e\x00\x7e", "refused");
    EXPECT(false, "\x82\x09", "refused");
    EXPECT(false, "\x82\x7f\xff\xff\xff\xff\xff\xff\xff\xff", "refused");
    EXPECT(false, "\x02\x04some\x80\x04more\x02\x04some\x80\x05", "2:somemore;refused");
    EXPECT(false, "\x02\x00\x80\x00\x88\x00\xff\xff", "2:;8:;");
}

Test(frames, what_is_written_is_read_wherever_it_is_split)
{
    static const size_t lengths[] = {0, 1, 7, 8, 9, 125, 126, 127, 65535, 65536, LIMIT};
    g_autoptr(GRand) random = g_rand_new_with_seed(6455);
    static uint8_t payload[LIMIT + 4];
    for (size_t i = 0; i < sizeof payload; i++)
        payload[i] = (uint8_t)g_rand_int(random);
    for (int round = 0; round < 200; round++) {
        g_autoptr(GByteArray) wire = g_byte_array_new();
        g_autoptr(GString) sent = g_string_new(NULL);
        g_autoptr(GString) received = g_string_new(NULL);
        VrFrameReader reader = {round % 2, LIMIT};
        for (int i = 0; i < 4; i++) {
            size_t length = lengths[g_rand_int_range(random, 0, G_N_ELEMENTS(lengths))];
            vr_frames_write(wire, VR_FRAME_BINARY, reader.masked ? payload + round : NULL, payload + i,
                            length);
            collect(sent, VR_FRAME_BINARY, payload + i, length);
        }
        for (size_t at = 0, piece; at < wire->len; at += piece) {
            piece = (size_t)1 << g_rand_int_range(random, 0, 18);
            piece = MIN(piece, wire->len - at);
            cr_assert(vr_frames_read(&reader, wire->data + at, piece, collect, received));
        }
        cr_assert(g_string_equal(sent, received) && !reader.unparsed && !reader.fragments);
    }
}
