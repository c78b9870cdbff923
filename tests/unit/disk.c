#undef _FORTIFY_SOURCE
#include "disk.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "varroa/base/file.h"

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

/* A file or a directory, as of its latest sync. */
typedef struct {
    int pin; /* so that its number goes to no other; closing this kind drops no lock of SQLite's */
    bool is_directory;
    GBytes *content;
    GHashTable *entries; /* of Inode, by name */
} Inode;

static GRecMutex lock;
static struct {
    _Atomic(char *) root;
    GHashTable *inodes; /* by number */
    Inode *top;
    unsigned steps, failing_step;
    DiskFault fault;
    bool has_failed;
} disk;

static void inode_free(void *data)
{
    g_autofree Inode *inode = data;
    close(inode->pin);
    g_bytes_unref(inode->content);
    g_hash_table_unref(inode->entries);
}

static Inode *inode_at(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        g_error("%s is gone", path);
    Inode *inode = g_hash_table_lookup(disk.inodes, GSIZE_TO_POINTER(status.st_ino));
    if (inode)
        return inode;
    inode = g_new(Inode, 1);
    *inode = (Inode){open(path, O_PATH | O_CLOEXEC), S_ISDIR(status.st_mode), g_bytes_new(NULL, 0),
                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_hash_table_insert(disk.inodes, GSIZE_TO_POINTER(status.st_ino), inode);
    return inode;
}

/* Syncing a file keeps its bytes but not its name, and syncing a directory its names but not their bytes. */
static void keep(const char *path, bool with_all_below)
{
    Inode *inode = inode_at(path);
    if (!inode->is_directory) {
        g_bytes_unref(inode->content);
        inode->content = vr_file_read(path, G_MAXINT, NULL);
        return;
    }
    g_hash_table_remove_all(inode->entries);
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *below = g_build_filename(path, name, NULL);
        g_hash_table_insert(inode->entries, g_strdup(name), inode_at(below));
        if (with_all_below)
            keep(below, true);
    }
}

static void copy_out(const Inode *inode, const char *path)
{
    if (!inode->is_directory) {
        g_auto(VrFd) fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        g_assert(vr_write_all(fd, g_bytes_get_data(inode->content, NULL), g_bytes_get_size(inode->content)));
        return;
    }
    g_assert(mkdir(path, 0700) == 0);
    GHashTableIter each;
    void *name, *entry;
    for (g_hash_table_iter_init(&each, inode->entries); g_hash_table_iter_next(&each, &name, &entry);) {
        g_autofree char *below = g_build_filename(path, name, NULL);
        copy_out(entry, below);
    }
}

void disk_mount(const char *root, unsigned step, DiskFault fault)
{
    disk.inodes = g_hash_table_new_full(NULL, NULL, NULL, inode_free);
    disk.steps = 0;
    disk.failing_step = step;
    disk.fault = fault;
    disk.has_failed = false;
    disk.top = inode_at(root);
    keep(root, true);
    disk.root = g_strdup(root);
}

bool disk_has_failed(void)
{
    g_autoptr(GRecMutexLocker) held G_GNUC_UNUSED = g_rec_mutex_locker_new(&lock);
    return disk.has_failed;
}

void disk_mend(void)
{
    g_autoptr(GRecMutexLocker) held G_GNUC_UNUSED = g_rec_mutex_locker_new(&lock);
    disk.failing_step = 0;
}

void disk_copy_synced(const char *copy)
{
    g_autoptr(GRecMutexLocker) held G_GNUC_UNUSED = g_rec_mutex_locker_new(&lock);
    copy_out(disk.top, copy);
}

void disk_unmount(void)
{
    g_free(disk.root);
    disk.root = NULL;
    g_hash_table_unref(disk.inodes);
}

/* --- The calls. */

static bool is_on_disk(const char *path)
{
    return disk.root && path && g_str_has_prefix(path, disk.root);
}

static bool fails_at(const char *path)
{
    if (!is_on_disk(path))
        return false;
    g_autoptr(GRecMutexLocker) held G_GNUC_UNUSED = g_rec_mutex_locker_new(&lock);
    bool fails = disk.failing_step &&
                 (++disk.steps == disk.failing_step || (disk.has_failed && disk.fault == DISK_STAYS_DOWN));
    disk.has_failed |= fails;
    return fails;
}

static int refusal(void)
{
    errno = disk.failing_step % 2 ? EIO : ENOSPC;
    return -1;
}

static char *path_of(int fd)
{
    g_autofree char *link = disk.root ? g_strdup_printf("/proc/self/fd/%d", fd) : NULL;
    return link ? g_file_read_link(link, NULL) : NULL;
}

static bool fails_on(int fd)
{
    g_autofree char *path = path_of(fd);
    return fails_at(path);
}

/* The first write that fails is torn. */
static size_t torn(size_t length)
{
    return disk.steps == disk.failing_step ? length / 2 : 0;
}

ssize_t write(int fd, const void *bytes, size_t length)
{
    if (!fails_on(fd))
        return REAL(write)(fd, bytes, length);
    REAL(write)(fd, bytes, torn(length));
    return refusal();
}

ssize_t pwrite64(int fd, const void *bytes, size_t length, off64_t offset)
{
    if (!fails_on(fd))
        return REAL(pwrite64)(fd, bytes, length, offset);
    REAL(pwrite64)(fd, bytes, torn(length), offset);
    return refusal();
}

/* Nothing waits for the real disk, so thousands of these are quick. */
static int sync_path(const char *path, bool with_all_below)
{
    g_autoptr(GRecMutexLocker) held G_GNUC_UNUSED = g_rec_mutex_locker_new(&lock);
    if (fails_at(path))
        return refusal();
    if (is_on_disk(path) && g_file_test(path, G_FILE_TEST_EXISTS))
        keep(path, with_all_below);
    return 0;
}

int fsync(int fd)
{
    g_autofree char *path = path_of(fd);
    return sync_path(path, false);
}

int fdatasync(int fd)
{
    return fsync(fd);
}

int syncfs(int fd)
{
    g_autofree char *path = path_of(fd);
    return sync_path(is_on_disk(path) ? disk.root : NULL, true);
}

int ftruncate64(int fd, off64_t length)
{
    return fails_on(fd) ? refusal() : REAL(ftruncate64)(fd, length);
}

int rename(const char *from, const char *to)
{
    return fails_at(from) ? refusal() : REAL(rename)(from, to);
}

int renameat(int from_directory, const char *from, int to_directory, const char *to)
{
    return fails_at(from) ? refusal() : REAL(renameat)(from_directory, from, to_directory, to);
}

int mkdir(const char *path, mode_t mode)
{
    return access(path, F_OK) < 0 && fails_at(path) ? refusal() : REAL(mkdir)(path, mode);
}

int unlink(const char *path)
{
    return access(path, F_OK) == 0 && fails_at(path) ? refusal() : REAL(unlink)(path);
}

int rmdir(const char *path)
{
    return fails_at(path) ? refusal() : REAL(rmdir)(path);
}

int remove(const char *path)
{
    return fails_at(path) ? refusal() : REAL(remove)(path);
}
