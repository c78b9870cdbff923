/* frames.h: takes apart an exec's output, wherever reads fall. A frame starts with its stream's
 * number, three zeros and a big-endian length. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts as zeros. */
typedef struct {
    uint8_t header[8];
    size_t header_length, left;
} VrDockerFrames;

typedef struct {
    const char *bytes;
    size_t length;  /* 0 if only a header was taken */
    bool is_output; /* or else standard error */
} VrDockerPiece;

/* Takes at least one of the @length @bytes, and moves both past what it took. */
VrDockerPiece vr_docker_frames_next(VrDockerFrames *frames, const char **bytes, size_t *length);
