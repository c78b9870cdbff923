#include "frames.h"

#include <string.h>

#define FINAL 0x80
#define RESERVED 0x70
#define CONTROL 0x08
#define MASKED 0x80
#define MAX_SHORT_LENGTH 125
#define TWO_BYTE_LENGTH 126
#define EIGHT_BYTE_LENGTH 127
#define MASK_BYTES 4

typedef struct {
    VrOpcode opcode;
    bool final;
    size_t head_length;
    uint64_t length;
} Frame;

/* A word at a time: by bytes, this was the largest cost of a long log. */
static void apply_mask(uint8_t *bytes, size_t length, const uint8_t *mask)
{
    uint64_t wide, word;
    memcpy(&wide, mask, MASK_BYTES);
    memcpy((uint8_t *)&wide + MASK_BYTES, mask, MASK_BYTES);
    size_t at = 0;
    for (; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        word ^= wide;
        memcpy(bytes + at, &word, sizeof word);
    }
    for (; at < length; at++)
        bytes[at] ^= mask[at % MASK_BYTES];
}

/* False if the head has not all come. */
static bool parse_head(const uint8_t *bytes, size_t length, Frame *frame)
{
    if (length < 2)
        return false;
    unsigned short_length = bytes[1] & ~MASKED;
    size_t extra = short_length == TWO_BYTE_LENGTH ? 2 : short_length == EIGHT_BYTE_LENGTH ? 8 : 0;
    *frame = (Frame){.opcode = bytes[0] & 0x0f,
                     .final = bytes[0] & FINAL,
                     .head_length = 2 + extra + (bytes[1] & MASKED ? MASK_BYTES : 0),
                     .length = extra ? 0 : short_length};
    if (length < frame->head_length)
        return false;
    for (size_t i = 0; i < extra; i++)
        frame->length = frame->length << 8 | bytes[2 + i];
    return true;
}

static bool is_allowed(const VrFrameReader *reader, const uint8_t *head, const Frame *frame)
{
    if (head[0] & RESERVED || (bool)(head[1] & MASKED) != reader->masked)
        return false;
    if (frame->opcode & CONTROL)
        return frame->opcode <= VR_FRAME_PONG && frame->final && frame->length <= MAX_SHORT_LENGTH;
    return frame->opcode <= VR_FRAME_BINARY &&
           (frame->opcode == VR_FRAME_CONTINUATION) == (reader->fragments != NULL) &&
           frame->length <= reader->max_message - (reader->fragments ? reader->fragments->len : 0);
}

static bool deliver(VrFrameReader *reader, const Frame *frame, const uint8_t *payload,
                    VrFrameCallback callback, void *data)
{
    if (frame->final && frame->opcode != VR_FRAME_CONTINUATION)
        return callback(data, frame->opcode, payload, frame->length);
    if (!reader->fragments) {
        reader->fragments = g_byte_array_sized_new(1); /* so that an empty message has an address too */
        reader->fragments_opcode = frame->opcode;
    }
    g_byte_array_append(reader->fragments, payload, (guint)frame->length);
    if (!frame->final)
        return true;
    g_autoptr(GByteArray) whole = g_steal_pointer(&reader->fragments);
    return callback(data, reader->fragments_opcode, whole->data, whole->len);
}

bool vr_frames_read(VrFrameReader *reader, uint8_t *bytes, size_t length, VrFrameCallback callback,
                    void *data)
{
    g_autoptr(GByteArray) joined = g_steal_pointer(&reader->unparsed);
    if (joined) {
        bytes = g_byte_array_append(joined, bytes, (guint)length)->data;
        length = joined->len;
    }
    size_t at = 0;
    for (Frame frame; parse_head(bytes + at, length - at, &frame); at += frame.head_length + frame.length) {
        if (!is_allowed(reader, bytes + at, &frame))
            return false;
        if (frame.length > length - at - frame.head_length)
            break;
        uint8_t *payload = bytes + at + frame.head_length;
        if (reader->masked)
            apply_mask(payload, frame.length, payload - MASK_BYTES);
        if (!deliver(reader, &frame, payload, callback, data))
            return true;
    }
    if (at < length)
        reader->unparsed = joined ? g_byte_array_remove_range(g_steal_pointer(&joined), 0, (guint)at)
                                  : g_byte_array_append(g_byte_array_new(), bytes + at, (guint)(length - at));
    return true;
}

void vr_frames_clear(VrFrameReader *reader)
{
    g_clear_pointer(&reader->unparsed, g_byte_array_unref);
    g_clear_pointer(&reader->fragments, g_byte_array_unref);
}

void vr_frames_write(GByteArray *out, VrOpcode opcode, const uint8_t *mask, const void *payload,
                     size_t length)
{
    size_t extra = length <= MAX_SHORT_LENGTH ? 0 : length <= UINT16_MAX ? 2 : 8;
    uint8_t head[10] = {FINAL | opcode, extra == 0   ? (uint8_t)length
                                        : extra == 2 ? TWO_BYTE_LENGTH
                                                     : EIGHT_BYTE_LENGTH};
    head[1] |= mask ? MASKED : 0;
    for (size_t i = 0; i < extra; i++)
        head[2 + i] = (uint8_t)((uint64_t)length >> 8 * (extra - 1 - i));
    g_byte_array_append(out, head, (guint)(2 + extra));
    if (mask)
        g_byte_array_append(out, mask, MASK_BYTES);
    if (length > 0)
        g_byte_array_append(out, payload, (guint)length);
    if (mask)
        apply_mask(out->data + out->len - length, length, mask);
}
