/* parcel.h: a tar that is never written out: its large members are read from their own files as it is sent.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Every member has this time, so a file in a node's store that has another has been written to. */
#define VR_PARCEL_TIME 1000000000

typedef struct VrParcel VrParcel;

VrParcel *vr_parcel_new(void);
void vr_parcel_free(VrParcel *parcel);

void vr_parcel_add_directory(VrParcel *parcel, const char *name);
void vr_parcel_add_bytes(VrParcel *parcel, const char *name, const void *bytes, size_t length);
/* A read-only member, of the @length bytes at @offset in the file @path, which must stay as it is. */
void vr_parcel_add_file(VrParcel *parcel, const char *name, const char *path, int64_t offset, int64_t length);
/* Adds a last member "end", which is an empty tar. */
void vr_parcel_close(VrParcel *parcel);

int64_t vr_parcel_size(const VrParcel *parcel);
/* Its next bytes, about @length of them; or NULL with errno set. */
GBytes *vr_parcel_read(VrParcel *parcel, size_t length);
