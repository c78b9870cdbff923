#include "varroa/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "varroa/base/credential.h"
#include "varroa/base/text.h"

#define MAX_LINE_BYTES 8192

void vr_fd_close(VrFd fd)
{
    if (fd >= 0)
        close(fd);
}

char *vr_path_expand(const char *path)
{
    return path[0] == '~' && (!path[1] || path[1] == '/') ? g_strconcat(g_get_home_dir(), path + 1, NULL)
                                                          : g_strdup(path);
}

bool vr_path_is_contained(const char *path)
{
    for (const char *part = path;; part++) {
        size_t length = strcspn(part, "/");
        if (length <= 2 && strspn(part, ".") == length)
            return false;
        part += length;
        if (!*part)
            return part - path <= PATH_MAX;
    }
}

GBytes *vr_file_read(const char *path, size_t limit, GError **error)
{
    g_auto(VrFd) fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(GString) content = g_string_new(NULL);
    char buffer[16384];
    ssize_t count = -1;

    while (fd >= 0 && (count = TEMP_FAILURE_RETRY(read(fd, buffer, sizeof buffer))) > 0) {
        g_string_append_len(content, buffer, count);
        if (content->len > limit) {
            g_autofree char *size = g_format_size_full(limit, G_FORMAT_SIZE_IEC_UNITS);
            vr_fail(error, VR_ERROR_TOO_LARGE, "%s is larger than the limit of %s", path, size);
            return NULL;
        }
    }
    if (count < 0) {
        vr_fail_errno(error, "cannot read %s", path);
        return NULL;
    }
    return g_string_free_to_bytes(g_steal_pointer(&content));
}

char *vr_file_read_line(const char *path, GError **error)
{
    char *line = vr_credential_read(path, error);
    if (!line || (*line && !strchr(line, '\n') && strlen(line) <= MAX_LINE_BYTES))
        return line;
    vr_secret_free(line);
    vr_fail(error, VR_ERROR_INVALID, "%s must hold exactly one line, of at most %d bytes", path,
            MAX_LINE_BYTES);
    return NULL;
}

bool vr_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool vr_file_write(const char *path, const void *bytes, size_t length, int mode, GError **error)
{
    g_autofree char *temporary = g_strconcat(path, ".XXXXXX", NULL);
    g_auto(VrFd) fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, mode);
    if (fd < 0 || !vr_write_all(fd, bytes, length) || fsync(fd) < 0 || rename(temporary, path) < 0) {
        vr_fail_errno(error, "cannot write %s", path);
        unlink(temporary);
        return false;
    }
    g_autofree char *directory = g_path_get_dirname(path);
    return vr_directory_sync(directory, error);
}

int vr_file_scratch(const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, "varroa-XXXXXX", NULL);
    int fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0)
        return fd;
    fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        vr_fail_errno(error, "cannot make a file in %s", directory);
    else
        unlink(path);
    return fd;
}

bool vr_file_keep(int scratch, const char *path)
{
    g_autofree char *source = g_strdup_printf("/proc/self/fd/%d", scratch);
    unlink(path);
    return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

GBytes *vr_file_read_at(int fd, int64_t offset, size_t length)
{
    g_autofree char *bytes = g_malloc(length);
    ssize_t count = TEMP_FAILURE_RETRY(pread(fd, bytes, length, offset));
    if (count == 0)
        errno = ENODATA;
    return count > 0 ? g_bytes_new_take(g_steal_pointer(&bytes), (gsize)count) : NULL;
}

bool vr_directory_make(const char *path, GError **error)
{
    return g_mkdir_with_parents(path, 0700) == 0 ||
           vr_fail_errno(error, "cannot create the directory %s", path);
}

bool vr_directory_sync(const char *path, GError **error)
{
    g_auto(VrFd) fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (fd >= 0 && fsync(fd) == 0) || vr_fail_errno(error, "cannot sync the directory %s", path);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    remove(path);
    return 0;
}

void vr_directory_remove(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
