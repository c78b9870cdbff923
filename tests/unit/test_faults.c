/* Each piece of work is done again and again, with its first step failing, then its second, and so on. What
 * is left is checked twice: as a crash would leave it, and as a power cut would. */
#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <unistd.h>

#include "disk.h"
#include "store/migrate.h"
#include "store/snapshot.h"
#include "store/store_private.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/store/directory.h"
#include "varroa/store/ledger.h"
#include "varroa/store/records.h"
#include "varroa/store/upkeep.h"

#define KEPT_RUN "raaaaaaaaaaa"
#define OLD_UPLOAD "rbbbbbbbbbbb"
#define CHANGES 3
#define PIECE_BYTES 3000

#define expect(condition, error)                                                                             \
    do {                                                                                                     \
        if (!(condition))                                                                                    \
            cr_assert_fail("%s: not %s: %s", situation, #condition, message_of(error));                      \
    } while (0)

static char *scratch, *before, *root, *archive;
static char situation[100];
static VrLoop *loop;
static DiskFault fault;
static int acknowledged; /* changes, or 1 for other work that said it was done */
static char *lasting_secret, *credential;

static const char *message_of(const GError *error)
{
    return error ? error->message : "no error";
}

static void set_up(void)
{
    cr_redirect_stderr();
    g_autofree char *made = g_dir_make_tmp("varroa-XXXXXX", NULL);
    scratch = realpath(made, NULL);
    before = g_build_filename(scratch, "before", NULL);
    root = g_build_filename(scratch, "disk", NULL);
    archive = g_build_filename(scratch, "backup.tgz", NULL);
    vr_directory_make(before, NULL);
    loop = vr_loop_new("test");
}

static void tear_down(void)
{
    vr_directory_remove(scratch);
}

TestSuite(faults, .init = set_up, .fini = tear_down);

static void copy_tree(const char *from, const char *to)
{
    disk_mount(from, 0, DISK_FAILS_ONCE);
    disk_copy_synced(to);
    disk_unmount();
}

/* @work and @check are given the data directory. */
static void sweep(void (*work)(const char *data), void (*check)(const char *data), unsigned least_steps)
{
    g_autofree char *unpowered = g_build_filename(scratch, "unpowered", NULL);
    g_autofree char *data = g_build_filename(root, "data", NULL);
    g_autofree char *unpowered_data = g_build_filename(unpowered, "data", NULL);
    unsigned step = 0;
    for (bool met_fault = true; met_fault;) {
        step++;
        for (fault = DISK_FAILS_ONCE; fault <= DISK_STAYS_DOWN; fault++) {
            g_snprintf(situation, sizeof situation, "step %u fails %s", step,
                       fault == DISK_FAILS_ONCE ? "once" : "for good");
            copy_tree(before, root);
            acknowledged = 0;
            disk_mount(root, step, fault);
            work(data);
            met_fault = disk_has_failed();
            disk_copy_synced(unpowered);
            disk_unmount();

            expect(met_fault || acknowledged, NULL);
            check(data);
            g_strlcat(situation, ", and the power is cut", sizeof situation);
            check(unpowered_data);
            vr_directory_remove(root);
            vr_directory_remove(unpowered);
        }
    }
    cr_assert_geq(step, least_steps, "only %u steps were seen", step);
    cr_log_info("%s: %u steps", criterion_current_test->name, step - 1);
}

/* --- What a server does. A change touches every kind of thing that is stored, so half of one would show. */

static GBytes *piece(int number)
{
    return g_bytes_new_take(g_strnfill(PIECE_BYTES, (char)('a' + number)), PIECE_BYTES);
}

typedef struct {
    bool is_answered, has_landed;
} Commit;

static void on_commit(void *data, const GError *error)
{
    *(Commit *)data = (Commit){true, !error};
    vr_loop_quit(loop);
}

/* As a cell does, it tries again if that can help. */
static bool write_piece(VrStore *store, VrFileKind kind, const char *id, int number)
{
    g_autoptr(GBytes) bytes = piece(number);
    Commit write;
    do {
        write = (Commit){0};
        vr_store_write_file(store, kind, id, (int64_t)(number - 1) * PIECE_BYTES, bytes, on_commit, &write);
        while (!write.is_answered)
            vr_loop_run(loop);
    } while (!write.has_landed && fault == DISK_FAILS_ONCE);
    return write.has_landed;
}

static void queue_change(VrStore *store, int number)
{
    json_auto_t *value = json_pack("{si}", "number", number);
    json_auto_t *run = json_pack("{ss si}", "id", KEPT_RUN, "logBytes", number * PIECE_BYTES);
    vr_store_set_counter(store, "changes", number);
    vr_ledger_add_run(store, "team", run, value);
    vr_ledger_update_run(store, run);
    vr_store_put(store, "secret", "key", value, true);
    vr_records_put(store, KEPT_RUN, "run", value);
    if (number == 1) {
        json_auto_t *upload = json_pack("{si}", "received", PIECE_BYTES);
        vr_store_put(store, "upload", OLD_UPLOAD, upload, false);
    } else if (number == CHANGES) {
        vr_store_remove_file(store, VR_FILE_UPLOAD, OLD_UPLOAD);
        vr_store_put(store, "upload", OLD_UPLOAD, NULL, false);
    }
}

static bool await_commit(VrStore *store, bool patient)
{
    Commit commit = {0};
    vr_store_after_commit(store, patient, on_commit, &commit);
    while (!commit.is_answered)
        vr_loop_run(loop);
    return commit.has_landed;
}

/* A failure that passes must be got over, with no restart. */
static void make_changes(const char *data, int last)
{
    g_autoptr(VrStore) store = vr_store_open(data, loop, NULL);
    if (!store)
        return;
    for (int number = (int)vr_store_counter(store, "changes") + 1; number <= last; number++) {
        if (!write_piece(store, VR_FILE_LOG, KEPT_RUN, number) ||
            (number == 1 && !write_piece(store, VR_FILE_UPLOAD, OLD_UPLOAD, number)))
            return;
        queue_change(store, number);
        if (!await_commit(store, false)) {
            expect(vr_store_is_stalled(store), NULL);
            if (fault == DISK_STAYS_DOWN)
                return;
            vr_timer_start(store->next_commit, 0); /* and not in a second */
            expect(await_commit(store, true) && !vr_store_is_stalled(store), NULL);
        }
        acknowledged = number;
    }
}

/* Returns how many changes @data has, each of them whole. */
static int check_changes(const char *data)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(VrStore) store = vr_store_open(data, loop, &error);
    expect(store, error);
    expect(vr_data_verify_database(data, &error) && vr_data_verify_files(data, &error), error);
    int count = (int)vr_store_counter(store, "changes");
    json_auto_t *secrets = vr_store_load(store, "secret", NULL);
    json_auto_t *uploads = vr_store_load(store, "upload", NULL);
    json_auto_t *records = vr_records_load(store, KEPT_RUN, NULL);
    json_auto_t *run = vr_ledger_find_whole_run(store, KEPT_RUN, NULL);
    expect(vr_json_int(json_array_get(secrets, 0), "number") == count, NULL);
    expect(vr_json_int(records, "run.number") == count, NULL);
    expect(vr_json_int(run, "run.logBytes") == (int64_t)count * PIECE_BYTES, NULL);
    expect(json_array_size(uploads) == (count > 0 && count < CHANGES), NULL);
    for (int number = 1; number <= count; number++) {
        g_autoptr(GBytes) written = piece(number);
        g_autoptr(GBytes) found = vr_store_read_file(
            store, VR_FILE_LOG, KEPT_RUN, (int64_t)(number - 1) * PIECE_BYTES, PIECE_BYTES, &error);
        expect(found && g_bytes_equal(found, written), error);
    }
    return count;
}

static void check_acknowledged(const char *data)
{
    expect(check_changes(data) >= acknowledged, NULL);
}

static char *prepare_data(int changes)
{
    char *data = g_build_filename(before, "data", NULL);
    vr_directory_make(data, NULL);
    make_changes(data, changes);
    return data;
}

static void serve(const char *data)
{
    make_changes(data, CHANGES);
}

Test(faults, in_commits)
{
    g_free(prepare_data(0));
    sweep(serve, check_acknowledged, 60);
}

static void start_first(const char *data)
{
    if (vr_data_create(data, NULL))
        make_changes(data, 1);
}

static void check_first_start(const char *data)
{
    expect(vr_data_create(data, NULL), NULL);
    check_acknowledged(data);
}

Test(faults, in_a_first_start)
{
    sweep(start_first, check_first_start, 60);
}

static bool wait_for_word(VrStore *store, void *words, GError **error)
{
    return g_async_queue_pop(words) != NULL;
}

static bool list_teams(VrStore *store, void *unused, GError **error)
{
    json_auto_t *teams = vr_ledger_teams(store, error);
    return teams != NULL;
}

static void ignore_end(void *data, const GError *error)
{
}

Test(faults, slow_queries_hold_up_only_their_own_lane, .timeout = 120)
{
    g_autofree char *data = prepare_data(0);
    g_autoptr(GAsyncQueue) words = g_async_queue_new();
    g_autoptr(VrStore) store = vr_store_open(data, loop, NULL);
    for (int i = 0; i < 100; i++)
        vr_store_query(store, "slow", wait_for_word, ignore_end, words);
    Commit other = {0};
    vr_store_query(store, "other", list_teams, on_commit, &other);
    vr_loop_run(loop);
    cr_assert(other.has_landed);
    vr_store_set_counter(store, "changes", 1);
    cr_assert(await_commit(store, false));
    g_async_queue_push(words, store); /* closing turns the rest away */
}

/* --- What an administrator does. */

static void rotate(const char *data)
{
    bool is_done = false;
    acknowledged = vr_data_rotate_key(data, &is_done, NULL) && is_done;
}

static void check_rotation(const char *data)
{
    bool is_due = acknowledged || vr_data_is_rotating_key(data);
    expect(!acknowledged || !vr_data_is_rotating_key(data), NULL);
    expect(check_changes(data) == 2 && !vr_data_is_rotating_key(data), NULL);
    g_autoptr(VrStore) store = vr_store_open(data, loop, NULL);
    g_autofree char *secret = vr_store_derive(store, "test"),
                    *fresh = vr_store_derive_credential(store, "test");
    expect(vr_str_equal(secret, lasting_secret), NULL);
    expect(!is_due || !vr_str_equal(fresh, credential), NULL);
}

Test(faults, in_a_key_rotation)
{
    g_autofree char *data = prepare_data(2);
    VrStore *store = vr_store_open(data, loop, NULL);
    lasting_secret = vr_store_derive(store, "test");
    credential = vr_store_derive_credential(store, "test");
    vr_store_close(store);
    sweep(rotate, check_rotation, 60);
}

static void back_up(const char *data)
{
    g_autofree char *path = g_strconcat(data, ".tgz", NULL);
    acknowledged = vr_data_back_up(data, path, NULL);
}

static void check_backup(const char *data)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = g_strconcat(data, ".tgz", NULL), *restored = g_strconcat(data, ".restored", NULL);
    if (acknowledged || g_file_test(path, G_FILE_TEST_EXISTS))
        expect(vr_data_restore(restored, path, &error) && check_changes(restored) == 2, error);
    expect(check_changes(data) == 2, NULL);
}

Test(faults, in_a_backup)
{
    g_free(prepare_data(2));
    sweep(back_up, check_backup, 20);
}

static void restore(const char *data)
{
    acknowledged = vr_data_restore(data, archive, NULL);
}

/* It is whole, or empty, or says that it is neither. */
static void check_restore(const char *data)
{
    g_autoptr(GError) error = NULL;
    if (!acknowledged && !vr_database_check(data, NULL, &error)) {
        if (strstr(error->message, "did not finish"))
            vr_directory_remove(data);
        g_clear_error(&error);
        expect(vr_data_restore(data, archive, &error), error);
    }
    expect(check_changes(data) == 2, NULL);
    g_autoptr(VrStore) store = vr_store_open(data, loop, NULL);
    expect(vr_store_counter(store, VR_RESTORED_COUNTER), NULL);
}

Test(faults, in_a_restore)
{
    g_autofree char *data = prepare_data(2);
    cr_assert(vr_data_back_up(data, archive, NULL));
    vr_directory_remove(data);
    sweep(restore, check_restore, 20);
}

static void upgrade(const char *data)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)vr_migrations);
    g_strv_builder_add(builder, "CREATE TABLE later (value TEXT)");
    g_auto(GStrv) migrations = g_strv_builder_end(builder);
    VrKey key;
    g_autoptr(VrDatabase) database =
        vr_database_prepare_with(data, (const char *const *)migrations, &key, NULL);
    acknowledged = database != NULL;
}

/* Today's version runs what is left, or else its snapshot, on which it resumes no run. */
static void check_way_back(const char *data)
{
    g_autofree char *path = g_build_filename(data, VR_DATABASE_FILE, NULL);
    g_autofree char *wal = g_strconcat(path, "-wal", NULL), *index = g_strconcat(path, "-shm", NULL);
    g_autofree char *snapshot = vr_snapshot_path(path, (int)g_strv_length((char **)vr_migrations));
    bool is_upgraded = !vr_database_check(data, NULL, NULL);
    expect(is_upgraded || !acknowledged, NULL);
    if (is_upgraded) {
        unlink(wal);
        unlink(index);
        expect(rename(snapshot, path) == 0, NULL);
    }
    expect(check_changes(data) == 2, NULL);
    g_autoptr(VrStore) store = vr_store_open(data, loop, NULL);
    expect(vr_store_counter(store, VR_RESTORED_COUNTER) == is_upgraded, NULL);
}

Test(faults, in_an_upgrade)
{
    g_free(prepare_data(2));
    sweep(upgrade, check_way_back, 20);
}
