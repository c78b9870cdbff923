/* file.h: whole-file reads and durable writes. Errors name the path. */
#pragma once

#include <stdint.h>

#include "varroa/base/error.h"

/* A descriptor that closes at the end of its scope: `g_auto(VrFd) fd = open(...)`. */
typedef int VrFd;
void vr_fd_close(VrFd fd);
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(VrFd, vr_fd_close, -1)

/* A leading "~" is the home directory, for the places where no shell has seen to it. Caller frees. */
char *vr_path_expand(const char *path);

/* True if @path is relative, has no empty, "." or ".." part, and is at most 4,096 bytes. */
bool vr_path_is_contained(const char *path);

/* Reads at most @limit bytes; "-" is standard input. A NUL follows the returned bytes. */
GBytes *vr_file_read(const char *path, size_t limit, GError **error);
/* Reads a one-line file such as a token, as vr_credential_read() does. */
char *vr_file_read_line(const char *path, GError **error);

/* Replaces @path atomically; the content and the name are on disk on return. */
bool vr_file_write(const char *path, const void *bytes, size_t length, int mode, GError **error);
/* Writes everything, or returns false with errno set. */
bool vr_write_all(int fd, const void *bytes, size_t length);

/* A nameless, private file in @directory, or -1. */
int vr_file_scratch(const char *directory, GError **error);
/* Gives such a file the name @path, on the same file system. Some cannot, and then this is false. */
bool vr_file_keep(int scratch, const char *path);
/* From 1 to @length bytes at @offset, or NULL with errno set. */
GBytes *vr_file_read_at(int fd, int64_t offset, size_t length);

/* Makes @path and its parents, private to this user. */
bool vr_directory_make(const char *path, GError **error);
bool vr_directory_sync(const char *path, GError **error);
/* Removes a tree without following links, as far as it can. */
void vr_directory_remove(const char *path);
