/* backup_format.h: what backup.c and restore.c agree on. */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "varroa/base/error.h"

/* The last entry: a SHA-256 in hex over the name, size and bytes of every other. */
#define VR_ARCHIVE_DIGEST "varroa-backup.sha256"
#define VR_ARCHIVE_BLOCK_BYTES (64 << 10)

typedef struct archive VrArchive;
typedef struct archive_entry VrArchiveEntry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrArchive, archive_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrArchiveEntry, archive_entry_free)

static inline void vr_archive_digest_heading(GChecksum *digest, const char *name, int64_t size)
{
    g_autofree char *heading = g_strdup_printf("%s %" G_GINT64_FORMAT "\n", name, size);
    g_checksum_update(digest, (const guchar *)heading, -1);
}
