/* sender.h: the parts of vr_upload_directory(), which is in send.c. */
#pragma once

#include "index.h"

/* scan.c: what in @directory is to be sent, without ids. An entry's stamp changes whenever its file does, or
 * else is 0. */
VrUploadIndex *vr_upload_scan(const char *directory, GError **error);

/* record.c: what was last sent from a directory. */
typedef struct {
    char *directory, *name, *path;
    VrUploadIndex *files; /* the last scan, with ids */
    GPtrArray *ids;       /* of the uploads, the lowest first */
    GPtrArray *layers;    /* their VrUploadIndex */
} VrUploadRecord;

/* One that is missing or damaged is empty. */
VrUploadRecord *vr_upload_record_load(const VrUploadSender *sender);
/* Forgets all but the lowest @count layers. */
void vr_upload_record_keep(VrUploadRecord *record, guint count);
void vr_upload_record_save(const VrUploadRecord *record);
void vr_upload_record_free(VrUploadRecord *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrUploadRecord, vr_upload_record_free)

/* packer.c: reads the files below a directory, and writes a layer. */
typedef struct VrUploadPacker VrUploadPacker;

/* With a @file of -1 it only works out ids. */
VrUploadPacker *vr_upload_packer_new(const char *directory, int file);
void vr_upload_packer_free(VrUploadPacker *packer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrUploadPacker, vr_upload_packer_free)
/* Sets the id of a file or link to that of what was read. A file with a @twin, which is a path in the base,
 * is not read. */
bool vr_upload_packer_add(VrUploadPacker *packer, VrUploadEntry *entry, const char *twin, GError **error);
bool vr_upload_packer_finish(VrUploadPacker *packer, GError **error);
