#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/migrate.h"
#include "store/snapshot.h"
#include "support.h"
#include "varroa/base/file.h"

#define RAISE "UPDATE counters SET value = value + 1 WHERE name = 'mark';"

static char *directory, *path;
static int today;
static GError *fault;

/* Starts as a Varroa that has these further migrations. */
static VrDatabase *start(const char *const *further)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)vr_migrations);
    g_strv_builder_addv(builder, (const char **)further);
    g_auto(GStrv) migrations = g_strv_builder_end(builder);
    VrKey key;
    g_clear_error(&fault);
    return vr_database_prepare_with(directory, (const char *const *)migrations, &key, &fault);
}

/* The counter that such a Varroa finds, or -1 if it does not start. */
static int64_t mark_with(const char *const *further)
{
    g_autoptr(VrDatabase) database = start(further);
    int64_t mark = -1;
    if (database)
        vr_database_int(database, "SELECT value FROM counters WHERE name = 'mark'", NULL, &mark, NULL);
    return mark;
}

static unsigned count_files(void)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    unsigned count = 0;
    while (g_dir_read_name(listing))
        count++;
    return count;
}

static int mode_of_snapshot(int version)
{
    g_autofree char *snapshot = vr_snapshot_path(path, version);
    struct stat status;
    return stat(snapshot, &status) == 0 ? (int)(status.st_mode & 0777) : 0;
}

static void go_back_to(int version)
{
    g_autofree char *snapshot = vr_snapshot_path(path, version);
    cr_assert_eq(rename(snapshot, path), 0);
}

static void set_up(void)
{
    cr_redirect_stderr();
    directory = g_dir_make_tmp("varroa-XXXXXX", NULL);
    path = g_build_filename(directory, VR_DATABASE_FILE, NULL);
    today = (int)g_strv_length((char **)vr_migrations);
    g_autoptr(VrDatabase) database = start(LIST(NULL));
    cr_assert(vr_database_exec(database, "INSERT INTO counters VALUES ('mark', 10)", NULL));
}

static void tear_down(void)
{
    vr_directory_remove(directory);
}

TestSuite(migrate, .init = set_up, .fini = tear_down);

Test(migrate, an_ordinary_start_copies_nothing)
{
    cr_assert_eq(mark_with(LIST(NULL)), 10);
    cr_assert_eq(count_files(), 2);
}

Test(migrate, an_upgrade_leaves_a_way_back)
{
    cr_assert_eq(mark_with(LIST(RAISE, RAISE)), 12);
    cr_assert_eq(mark_with(LIST(RAISE, RAISE)), 12);
    cr_assert_eq(mode_of_snapshot(today), 0600);
    cr_assert_eq(count_files(), 3);

    cr_assert_eq(mark_with(LIST(NULL)), -1);
    cr_assert(strstr(fault->message, "varroa.db.format-"), "%s", fault->message);
    go_back_to(today);
    cr_assert_eq(mark_with(LIST(NULL)), 10);
}

Test(migrate, the_snapshot_has_what_a_crash_left_in_the_wal)
{
    VrDatabase *crashing = start(LIST(NULL));
    sqlite3_db_config(crashing->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    cr_assert(vr_database_exec(crashing, "UPDATE counters SET value = 20 WHERE name = 'mark'", NULL));
    vr_database_close(crashing);
    cr_assert_eq(count_files(), 4);

    cr_assert_eq(mark_with(LIST(RAISE)), 21);
    go_back_to(today);
    cr_assert_eq(mark_with(LIST(NULL)), 20);
}

Test(migrate, a_full_disk_stops_the_upgrade_with_nothing_changed)
{
    g_autoptr(GBytes) before = vr_file_read(path, 1 << 24, NULL);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    for (rlim_t room = 0; room < g_bytes_get_size(before); room += 8000) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max});
        int64_t mark = mark_with(LIST(RAISE));
        setrlimit(RLIMIT_FSIZE, &usual);

        g_autoptr(GBytes) after = vr_file_read(path, 1 << 24, NULL);
        cr_assert_eq(mark, -1);
        cr_assert(strstr(fault->message, "make room"), "%s", fault->message);
        cr_assert(g_bytes_equal(before, after));
        cr_assert_eq(count_files(), 2);
    }
    cr_assert_eq(mark_with(LIST(RAISE)), 11);
}

Test(migrate, a_failed_migration_undoes_those_before_it)
{
    for (int attempt = 0; attempt < 2; attempt++)
        cr_assert_eq(mark_with(LIST(RAISE, "DROP TABLE absent;")), -1);
    cr_assert_eq(count_files(), 3);
    cr_assert_eq(mark_with(LIST(NULL)), 10);
}

Test(migrate, only_the_newest_snapshots_are_kept)
{
    const char *further[6] = {NULL};
    for (int count = 1; count <= 5; count++) {
        further[count - 1] = RAISE;
        cr_assert_eq(mark_with(further), 10 + count);
    }
    for (int age = 0; age < 5; age++)
        cr_assert_eq(mode_of_snapshot(today + 4 - age) != 0, age < VR_SNAPSHOTS_KEPT);
}
