/* What stands for an LFS file in git. */
#include <string.h>

#include "lfs_private.h"
#include "varroa/base/text.h"

static const char *const versions[] = {"version https://git-lfs.github.com/spec/v1",
                                       "version https://hawser.github.com/spec/v1",
                                       "version http://git-media.io/v/2", NULL};

static const char *after(const char *line, const char *prefix)
{
    return g_str_has_prefix(line, prefix) ? line + strlen(prefix) : NULL;
}

static bool take_line(VrLfsPointer *pointer, const char *line)
{
    if (*pointer->oid) {
        const char *size = after(line, "size ");
        return pointer->size < 0 && size && g_ascii_isdigit(*size) &&
               vr_text_to_int(size, 0, INT64_MAX, &pointer->size);
    }
    if (after(line, "ext-"))
        return pointer->has_extension = true;
    const char *oid = after(line, "oid sha256:");
    if (!oid || strspn(oid, "0123456789abcdef") != VR_LFS_OID_LENGTH || oid[VR_LFS_OID_LENGTH])
        return false;
    g_strlcpy(pointer->oid, oid, sizeof pointer->oid);
    return true;
}

/* As lenient as git-lfs is about blank lines and line ends. */
bool vr_lfs_pointer_parse(const char *bytes, size_t length, VrLfsPointer *pointer)
{
    if (length == 0 || length > VR_LFS_POINTER_MAX_BYTES || memchr(bytes, '\0', length))
        return false;
    char text[VR_LFS_POINTER_MAX_BYTES + 1], *rest = NULL;
    memcpy(text, bytes, length);
    text[length] = '\0';
    const char *line = strtok_r(g_strstrip(text), "\r\n", &rest);
    if (!line || !g_strv_contains(versions, line))
        return false;
    VrLfsPointer found = {.size = -1};
    while ((line = strtok_r(NULL, "\r\n", &rest))) {
        if (!take_line(&found, line))
            return false;
    }
    if (found.size < 0)
        return false;
    *pointer = found;
    return true;
}

char *vr_lfs_object_name(const VrLfsPointer *pointer)
{
    return g_strdup_printf("lfs/objects/%.2s/%.2s/%s", pointer->oid, pointer->oid + 2, pointer->oid);
}
