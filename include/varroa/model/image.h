/* image.h: container image references, read as Docker reads them. */
#pragma once

#include "varroa/base/error.h"

typedef struct {
    char *name;       /* as written, less its tag and digest */
    char *registry;   /* "docker.io" if it names none */
    char *repository; /* in full: "docker.io/library/debian" */
    char *version;    /* the digest, or else the tag, or else "latest" */
    char *reference;  /* name and version, which no engine can take for an image's id */
} VrImage;

bool vr_image_parse(const char *text, VrImage *image, GError **error);
void vr_image_clear(VrImage *image);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VrImage, vr_image_clear)

bool vr_check_image(const char *text, GError **error);
bool vr_check_pull_policy(const char *text, GError **error);
