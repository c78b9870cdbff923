/* frames.h: RFC 6455's framing, with no extensions and no I/O. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    VR_FRAME_CONTINUATION = 0,
    VR_FRAME_TEXT = 1,
    VR_FRAME_BINARY = 2,
    VR_FRAME_CLOSE = 8,
    VR_FRAME_PING = 9,
    VR_FRAME_PONG = 10,
} VrOpcode;

/* Between messages it holds no memory. Set the first two fields, and leave the rest zero. */
typedef struct {
    bool masked; /* what a server reads is, and what a client reads is not */
    size_t max_message;
    GByteArray *unparsed;  /* the start of a frame */
    GByteArray *fragments; /* the start of a message */
    VrOpcode fragments_opcode;
} VrFrameReader;

/* Gets each whole message and control frame. Returns false to have nothing more, for good. */
typedef bool (*VrFrameCallback)(void *data, VrOpcode opcode, const uint8_t *payload, size_t length);

/* May change @bytes. False if they break the protocol or the limit. */
bool vr_frames_read(VrFrameReader *reader, uint8_t *bytes, size_t length, VrFrameCallback callback,
                    void *data);
void vr_frames_clear(VrFrameReader *reader);

/* Appends one whole message. @mask is a client's four random bytes, and NULL for a server. */
void vr_frames_write(GByteArray *out, VrOpcode opcode, const uint8_t *mask, const void *payload,
                     size_t length);
