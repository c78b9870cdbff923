#include "varroa/model/host_key.h"

#include <string.h>

#include "varroa/base/crypto.h"

char *vr_host_key_fingerprint(const char *key)
{
    const char *space = key ? strchr(key, ' ') : NULL;
    g_autoptr(GBytes) blob = space ? vr_base64_decode(space + 1) : NULL;
    if (!blob || g_bytes_get_size(blob) == 0)
        return NULL;

    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    g_checksum_update(checksum, g_bytes_get_data(blob, NULL), (gssize)g_bytes_get_size(blob));
    g_checksum_get_digest(checksum, digest, &(gsize){sizeof digest});
    g_autofree char *encoded = g_base64_encode(digest, sizeof digest);
    return g_strdup_printf("SHA256:%.*s", (int)strcspn(encoded, "="), encoded);
}
