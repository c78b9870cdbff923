#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "checkout/part.h"
#include "scratch.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/checkout/upload.h"
#include "varroa/model/run.h"

TestSuite(upload, .init = enter_scratch, .fini = leave_scratch);

static int create(const char *name)
{
    return open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
}

/* What the operator would hold. Its files are in the current directory, under their ids. */
static struct {
    char layers[VR_UPLOAD_MAX_LAYERS][32];
    unsigned count, deepest;
    char digest[65];
    int64_t sent_bytes;
    size_t sent_files;
    unsigned downloads;
} server;

static bool copy_file(int from, int to)
{
    off_t at = 0;
    for (ssize_t count; (count = sendfile(to, from, &at, 1 << 20)) != 0;) {
        if (count < 0)
            return false;
    }
    return true;
}

static const char *add_layer(void)
{
    g_autofree char *id = vr_run_id_new();
    cr_assert_lt(server.count, VR_UPLOAD_MAX_LAYERS);
    g_strlcpy(server.layers[server.count], id, sizeof server.layers[0]);
    server.deepest = MAX(server.deepest, server.count + 1);
    return server.layers[server.count++];
}

static char *store_layer(void *unused, const VrUploadLayer *layer, GError **error)
{
    unsigned below = layer->base ? server.count : 0;
    while (below > 0 && !g_str_equal(server.layers[below - 1], layer->base))
        below--;
    if (layer->base && below == 0) {
        vr_fail(error, VR_ERROR_NOT_FOUND, "gone");
        return NULL;
    }
    server.count = below;
    const char *id = add_layer();
    g_auto(VrFd) stored = create(id);
    cr_assert(copy_file(layer->file, stored));
    g_strlcpy(server.digest, layer->digest, sizeof server.digest);
    server.sent_bytes = layer->size;
    server.sent_files = layer->file_count;
    return g_strdup(id);
}

static bool download(void *unused, unsigned depth, int file, GError **error)
{
    g_auto(VrFd) stored = open(server.layers[depth], O_RDONLY);
    g_atomic_int_inc((int *)&server.downloads);
    return copy_file(stored, file) || vr_fail_errno(error, "cannot download");
}

static VrSnapshot *open_snapshot(const atomic_bool *cancelled, GError **error)
{
    const char *layers[VR_UPLOAD_MAX_LAYERS + 1] = {0};
    for (unsigned i = 0; i < server.count; i++)
        layers[i] = server.layers[i];
    return vr_upload_open(
        &(VrUploadSpec){"cell", layers, *server.digest ? server.digest : NULL, NULL, cancelled, download},
        error);
}

static bool add_to_tree(void *writer, const VrTreeEntry *entry, GError **error)
{
    return vr_tree_writer_add(writer, entry, error);
}

/* Writes the last upload to the tar "tree". */
static bool receive(const atomic_bool *cancelled, GError **error)
{
    g_autoptr(VrSnapshot) snapshot = open_snapshot(cancelled, error);
    if (!snapshot)
        return false;
    const VrPart *part = snapshot->parts->pdata[0];
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    vr_file_list_foreach (part->files, file)
        g_ptr_array_add(files, file);
    g_auto(VrFd) tree = create("tree");
    g_autoptr(VrTreeWriter) writer = vr_tree_writer_new(tree, NULL);
    return part->kind->read(NULL, part, files, add_to_tree, writer, error) &&
           vr_tree_writer_finish(writer, error);
}

/* The same for the file "upload", which another program made, over the lowest @base_count layers. */
static bool convert_over(unsigned base_count, const atomic_bool *cancelled, GError **error)
{
    server.count = base_count;
    *server.digest = '\0';
    cr_assert_eq(link("upload", add_layer()), 0);
    return receive(cancelled, error);
}

static bool convert(const atomic_bool *cancelled, GError **error)
{
    return convert_over(0, cancelled, error);
}

/* Returns how many files had their content sent. */
static size_t send_directory(const char *directory)
{
    g_autoptr(GError) error = NULL;
    bool sent = vr_upload_directory(&(VrUploadSender){directory, "records", "here", store_layer}, &error) &&
                receive(NULL, &error);
    cr_assert(sent, "%s", error ? error->message : "");
    return server.sent_files;
}

static void expect_same_tree(void)
{
    shell("rm -rf out; mkdir out; tar xf tree -C out; diff -r --no-dereference w out\n"
          "for d in w out; do find $d -type f -printf '%P %m %Ts\\n' | sort > $d.list; done; diff w.list "
          "out.list");
}

static void expect_names(const char *names)
{
    expect_output("tar tf tree | LC_ALL=C sort | tr '\\n' ' '", names);
}

static void expect_refusal(VrErrorCode code, const char *saying)
{
    g_autoptr(GError) error = NULL;
    cr_assert_not(convert(NULL, &error), "%s", saying);
    cr_assert(error->code == (int)code && strstr(error->message, saying), "%s", error->message);
}

Test(upload, every_tar_restores_what_was_packed)
{
    shell("mkdir -p w/empty; cd w; long=$(printf %0200d 0); mkdir $long; echo deep > $long/$long\n"
          "echo odd > \"$(printf 'a\\377\\nb')\"; echo x > día; echo x > run; chmod 4700 run; ln run twin\n"
          "ln -s $long/$long link; ln -s /nowhere away; mkfifo pipe\n"
          "touch -d @1500000000 run; touch -d tomorrow día");
    cr_assert_eq(send_directory("w"), 7);
    shell("rm w/pipe; for tar in tar bsdtar 'busybox tar'; do\n"
          "rm -rf out; mkdir out; $tar -xf tree -C out; diff -r --no-dereference w out\n"
          "[ \"$(stat -c '%a %Y' out/run)\" = '755 1500000000' ]; [ ! -x out/día ]\n"
          "[ $(stat -c %Y out/día) -le $(date +%s) ]; done");
    expect_output("tar tvf tree | cut -d' ' -f2 | uniq", "0/0\n");
}

Test(upload, an_upload_holds_what_git_would_not_ignore)
{
    shell("git init -q w; cd w; mkdir -p src/new/cache build; echo '*.o\nbuild/\ncache/' > .gitignore\n"
          "echo '*.log\n!keep.o' > src/.gitignore; echo private >> .git/info/exclude\n"
          "touch a.o private gone build/out build/kept src/a.log src/keep.o src/new/b.c src/new/b.o\n"
          "touch src/new/cache/c; git add -f gone build/kept; rm gone");
    send_directory("w");
    expect_names(".gitignore build/ build/kept src/ src/.gitignore src/keep.o src/new/ src/new/b.c ");
    send_directory("w/src/new");
    expect_names("b.c ");
    send_directory("w/src/new/cache");
    expect_names("c ");
}

Test(upload, inner_repositories_follow_their_own_rules)
{
    shell("git init -q w; cd w; echo '*.o' > .gitignore; for r in nested module; do git init -q $r\n"
          "echo '*.log' > $r/.gitignore; touch $r/a.o $r/a.log; done\n"
          "git -C module -c user.name=t -c user.email=t@t commit -q --allow-empty -m t\n"
          "git update-index --add module");
    send_directory("w");
    expect_names(".gitignore module/ module/.gitignore module/a.o nested/ nested/.gitignore nested/a.o ");
}

Test(upload, gitignore_holds_outside_a_repository)
{
    shell("mkdir -p w/out; cd w; echo out > .gitignore; touch a out/b; git init -q inner; touch inner/c");
    send_directory("w");
    expect_names(".gitignore a inner/ inner/c ");
    shell("[ ! -e w/.git ]");
}

Test(upload, a_repository_that_git_cannot_read_is_not_sent_whole)
{
    shell("git init -q w; touch w/a; echo broken > w/.git/index");
    g_autoptr(GError) error = NULL;
    cr_assert_not(vr_upload_directory(&(VrUploadSender){"w", "records", "here", store_layer}, &error));
    cr_assert(strstr(error->message, "index"), "%s", error->message);
}

Test(upload, another_programs_tar_is_taken)
{
    shell("mkdir -p w/d; echo x > w/d/día; tar --format=pax -czf upload -C w .");
    cr_assert(convert(NULL, NULL));
    shell("mkdir out; tar xf tree -C out; diff -r w out");
    atomic_bool cancelled = true;
    cr_assert_not(convert(&cancelled, NULL));
}

typedef struct {
    const char *path;
    mode_t type;
} Member;

static void write_upload(const Member *members)
{
    struct archive *archive = archive_write_new();
    archive_write_set_format_gnutar(archive);
    archive_write_add_filter_gzip(archive);
    archive_write_open_filename(archive, "upload");
    for (; members->path; members++) {
        struct archive_entry *entry = archive_entry_new();
        archive_entry_set_pathname(entry, members->path);
        archive_entry_set_mode(entry, members->type | 0644);
        archive_entry_set_symlink(entry, members->type == S_IFLNK ? ".." : NULL);
        cr_assert_eq(archive_write_header(archive, entry), ARCHIVE_OK);
        archive_entry_free(entry);
    }
    archive_write_free(archive);
}

Test(upload, nothing_leads_out_of_the_directory)
{
    static const struct {
        Member members[3];
        const char *saying;
    } cases[] = {
        {{{"../a", S_IFREG}}, "inside the tree"},      {{{"/a", S_IFREG}}, "inside the tree"},
        {{{"a/../../b", S_IFDIR}}, "inside the tree"}, {{{"a", S_IFLNK}, {"a/b", S_IFREG}}, "twice"},
        {{{"a", S_IFLNK}, {"./a", S_IFREG}}, "twice"}, {{{"a/b", S_IFREG}, {"a", S_IFLNK}}, "twice"},
        {{{"a", S_IFIFO}}, "is not a file"},           {{{"a", S_IFCHR}}, "is not a file"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_upload(cases[i].members);
        expect_refusal(VR_ERROR_INVALID, cases[i].saying);
    }
    write_upload((Member[]){{"A", S_IFLNK}, {"a/b", S_IFREG}, {0}});
    cr_assert(convert(NULL, NULL));
    expect_output("tar tf tree", "a/\na/b\nA\n");
}

Test(upload, a_damaged_or_oversized_upload_is_the_senders_fault)
{
    shell("head -c 300000 /dev/urandom > a; ln a b; tar czf whole a");
    for (const char *const *script = LIST(": > upload", "echo text | gzip > upload", "tar cf upload a",
                                          "gzip < whole > upload", "head -c 200000 whole > upload");
         *script; script++) {
        shell(*script);
        expect_refusal(VR_ERROR_INVALID, "not a whole gzipped tar");
    }
    shell("bsdtar --zstd -cf packed a; head -c 200000 packed > upload");
    expect_refusal(VR_ERROR_INVALID, "not a whole zstd tar");
    shell("printf '\\50\\265\\57\\375\\0\\210\\1\\0\\0' > upload"); /* a frame with a window of 128 MiB */
    expect_refusal(VR_ERROR_INVALID, "too much memory");
    shell("tar czf upload a b");
    expect_refusal(VR_ERROR_INVALID, "hard link");
    shell("truncate -s 9G hole; tar czSf upload hole");
    expect_refusal(VR_ERROR_TOO_LARGE, "8 GiB");
}

Test(upload, a_full_disk_is_this_machines_fault)
{
    shell("head -c 300000 /dev/zero > a; tar czf upload a");
    signal(SIGXFSZ, SIG_IGN);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, 100000}), 0);
    expect_refusal(VR_ERROR_FAILED, "cannot write");
    expect_output("ls cell/uploads", "");
}

Test(upload, only_new_content_is_sent_again)
{
    shell("mkdir -p w/d; for f in 1 2 3 4 5 6; do head -c 50000 /dev/urandom > w/d/$f; done");
    cr_assert_eq(send_directory("w"), 6);
    cr_assert_eq(send_directory("w"), 0);
    shell("mv w/d w/e; cp w/e/1 w/copy; chmod +x w/e/2; touch -d @1000 w/e/3; rm w/e/4");
    cr_assert_eq(send_directory("w"), 0);
    cr_assert_lt(server.sent_bytes, 1000);
    expect_same_tree();
    for (int i = 0; i < 3; i++) {
        shell("head -c 50000 /dev/urandom > w/e/5");
        cr_assert_eq(send_directory("w"), 1);
        cr_assert_leq(server.count, 3, "a layer that is of no more use is replaced");
    }
    cr_assert_eq(server.downloads, 6, "each layer once");
    expect_same_tree();

    server.count = 1; /* the upper layers have expired */
    cr_assert_eq(send_directory("w"), 1);
    server.count = 0;
    cr_assert_eq(send_directory("w"), 6);
    shell("printf x | dd of=$(echo records/*) bs=1 seek=40 conv=notrunc status=none");
    cr_assert_eq(send_directory("w"), 6);
    shell("rm -r records; touch records");
    cr_assert_eq(send_directory("w"), 6);
    expect_same_tree();
}

static bool is_opened_by_sending(const char *path)
{
    g_auto(VrFd) watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    cr_assert_geq(inotify_add_watch(watcher, path, IN_OPEN), 0);
    send_directory("w");
    char events[256];
    return read(watcher, events, sizeof events) > 0;
}

Test(upload, a_file_is_read_only_if_it_may_have_changed)
{
    shell("mkdir w; echo one > w/old; echo one > w/new; touch -d @1000.5 w/old; touch -d tomorrow w/new");
    g_usleep(60 * 1000UL); /* past the tick in which they were written */
    cr_assert(is_opened_by_sending("w/old"));
    cr_assert_not(is_opened_by_sending("w/old"));
    cr_assert(is_opened_by_sending("w/new"));
    shell("echo two > w/old; touch -d @1000.5 w/old");
    g_usleep(60 * 1000UL);
    cr_assert_eq(send_directory("w"), 1);
    expect_output("tar xOf tree old", "two\n");
}

static void edit_at_random(GRand *random, GString *script, int round)
{
    const char *const *names = LIST("a", "a.b", "a b", "c", "d\377");
    g_autofree char *path = compose(random, names, 1, 3, "/"), *other = compose(random, names, 1, 2, "/");
    const char *const *edits =
        LIST("clear; seq $n > \"$p\"", "clear; seq $n > \"$p\"", "clear; : > \"$p\"", "clear",
             "clear; mkdir \"$p\"", "clear; ln -s none$n \"$p\"",
             "[ ! -e \"$q\" ] || { mv \"$q\" ../moved; clear; mv ../moved \"$p\"; }",
             "[ ! -f \"$p\" ] || chmod +x \"$p\"", "[ ! -f \"$p\" ] || touch -d @$n \"$p\"");
    g_string_append_printf(script, "p='%s' q='%s' n=%d; %s\n", path, other, g_rand_int_range(random, 1, 400),
                           pick(random, edits));
    /* What stays of each round keeps its layer, so the limit on layers is reached. */
    g_string_append_printf(script, "seq %d 3000 > kept%d\n", round, round);
}

Test(upload, random_edits_arrive_as_they_are_on_disk)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(21);
    shell("mkdir w");
    for (int round = 0; round < 40; round++) {
        g_autoptr(GString) script = g_string_new("cd w; clear() { for up in \"${p%%/*}\" \"${p%/*}\"; do [ "
                                                 "-d \"$up\" ] || { rm -f \"$up\"; mkdir \"$up\"; }\n"
                                                 "done; rm -rf \"$p\"; }\n");
        for (int left = g_rand_int_range(random, 1, 6); left > 0; left--)
            edit_at_random(random, script, round);
        shell(script->str);
        if (round % 7 == 6)
            vr_upload_prune("cell", 0);
        send_directory("w");
        expect_same_tree();
    }
    cr_assert_eq(server.deepest, VR_UPLOAD_MAX_LAYERS);
}

Test(upload, a_layer_cannot_make_what_is_no_tree)
{
    shell("mkdir -p w/d x; echo text > w/d/f; ln -s .. w/link");
    send_directory("w");
    static const struct {
        const char *script, *saying;
    } cases[] = {
        {"ln -s .. d; tar czf ../upload d", "twice"},
        {"mkdir link; touch link/f; tar czf ../upload link/f", "twice"},
        {"touch link; ln link twin; tar cf t link twin; tar --delete -f t link; gzip < t > ../upload",
         "no file"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *script = g_strconcat("rm -rf x upload; mkdir x; cd x; ", cases[i].script, NULL);
        g_autoptr(GError) error = NULL;
        shell(script);
        cr_assert_not(convert_over(1, NULL, &error), "%s", script);
        cr_assert(strstr(error->message, cases[i].saying), "%s", error->message);
    }
    server.count = 1;
    strcpy(server.digest, "0123");
    g_autoptr(GError) error = NULL;
    cr_assert_not(receive(NULL, &error));
    cr_assert(strstr(error->message, "not the one that was sent"), "%s", error->message);
}

static void *open_on_thread(void *unused)
{
    return open_snapshot(NULL, NULL);
}

Test(upload, the_cells_cache_is_shared_repaired_and_pruned)
{
    shell("mkdir w; seq 300000 > w/f");
    send_directory("w");
    shell("printf x | dd of=$(echo cell/uploads/*) bs=1 seek=9 conv=notrunc status=none");
    g_autoptr(GError) error = NULL;
    cr_assert_not(receive(NULL, &error));
    cr_assert(error->code == VR_ERROR_FAILED && strstr(error->message, "damaged"), "%s", error->message);
    cr_assert(receive(NULL, NULL) && server.downloads == 2);
    shell("truncate -s -1 cell/uploads/*");
    GThread *threads[4];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new("open", open_on_thread, NULL);
    VrSnapshot *snapshots[G_N_ELEMENTS(threads)];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        cr_assert_not_null(snapshots[i] = g_thread_join(threads[i]));
    vr_upload_prune("cell", 0);
    cr_assert(receive(NULL, NULL));
    cr_assert_eq(server.downloads, 3);
    expect_same_tree();

    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        vr_snapshot_unref(snapshots[i]);
    vr_upload_prune("cell", VR_DAY);
    expect_output("ls cell/uploads | wc -l; touch -d '2 days ago' cell/uploads/*", "1\n");
    vr_upload_prune("cell", VR_DAY);
    expect_output("ls cell/uploads", "");
}
