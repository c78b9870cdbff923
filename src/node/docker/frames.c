#include "frames.h"

#include <glib.h>
#include <string.h>

VrDockerPiece vr_docker_frames_next(VrDockerFrames *frames, const char **bytes, size_t *length)
{
    VrDockerPiece piece = {*bytes, MIN(*length, frames->left), frames->header[0] == 1};
    size_t taken = piece.length ?: MIN(*length, sizeof frames->header - frames->header_length);
    frames->left -= piece.length;
    if (piece.length == 0) {
        memcpy(frames->header + frames->header_length, *bytes, taken);
        frames->header_length = (frames->header_length + taken) % sizeof frames->header;
        for (size_t i = 4; i < sizeof frames->header && frames->header_length == 0; i++)
            frames->left = frames->left << 8 | frames->header[i];
    }
    *bytes += taken;
    *length -= taken;
    return piece;
}
