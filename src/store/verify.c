/* The checks that are too slow for a start. */
#include <string.h>
#include <sys/stat.h>

#include "keys.h"
#include "store_private.h"
#include "varroa/base/file.h"
#include "varroa/store/directory.h"
#include "varroa/store/upkeep.h"

typedef struct {
    const char *directory;
    unsigned short_count;
    char *first_short;
} Census;

bool vr_data_verify_database(const char *directory, GError **error)
{
    VrKey key;
    if (!vr_database_check(directory, &key, error))
        return false;
    g_autoptr(GError) fault = NULL;
    g_autoptr(VrDatabase) database = vr_database_open_reader(directory, error);
    bool sound = database &&
                 (vr_database_expect_ok(database, "PRAGMA integrity_check(1)", &fault) ||
                  vr_fail(error, VR_ERROR_FAILED, "%s/" VR_DATABASE_FILE " is damaged (%s); restore a backup",
                          directory, fault->message)) &&
                 vr_keys_check_seals(database, &key, error);
    explicit_bzero(&key, sizeof key);
    return sound;
}

static bool measure(const char *name, int64_t least_size, void *data, GError **error)
{
    Census *census = data;
    g_autofree char *path = g_build_filename(census->directory, name, NULL);
    struct stat status;
    if (least_size > 0 && (stat(path, &status) < 0 || status.st_size < least_size) &&
        census->short_count++ == 0)
        census->first_short = g_steal_pointer(&path);
    return true;
}

bool vr_data_verify_files(const char *directory, GError **error)
{
    g_auto(VrFd) hold = vr_data_hold(directory, error);
    g_autoptr(VrDatabase) database = hold >= 0 ? vr_database_open_reader(directory, error) : NULL;
    Census census = {directory};
    bool whole =
        database && vr_files_foreach(database, measure, &census, error) &&
        (census.short_count == 0 ||
         vr_fail(error, VR_ERROR_FAILED,
                 "%u of the runs' files %s missing or cut short, such as %s; take them from a backup",
                 census.short_count, census.short_count == 1 ? "is" : "are", census.first_short));
    g_free(census.first_short);
    return whole;
}
