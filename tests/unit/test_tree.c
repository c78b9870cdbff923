#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "support.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/checkout/checkout.h"
#include "varroa/checkout/tree.h"

static char *scratch;

static void enter_scratch(void)
{
    scratch = g_dir_make_tmp("varroa-test-XXXXXX", NULL);
    cr_assert(scratch && chdir(scratch) == 0);
    g_setenv("HOME", scratch, TRUE);
    g_setenv("XDG_CONFIG_HOME", scratch, TRUE);
    g_setenv("GIT_CEILING_DIRECTORIES", g_get_tmp_dir(), TRUE);
}

static void leave_scratch(void)
{
    vr_directory_remove(scratch);
    g_free(scratch);
}

TestSuite(tree, .init = enter_scratch, .fini = leave_scratch);

static void expect_output(const char *script, const char *expected)
{
    g_autofree char *output = NULL;
    int status;
    cr_assert(g_spawn_sync(NULL, (char **)LIST("/bin/sh", "-ec", script), NULL, 0, NULL, NULL, &output, NULL,
                           &status, NULL));
    cr_assert_eq(status, 0, "%s", script);
    cr_assert_str_eq(output, expected, "%s gave:\n%s", script, output);
}

static void shell(const char *script)
{
    expect_output(script, "");
}

static int create(const char *name)
{
    return open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
}

static bool convert(const atomic_bool *cancelled, GError **error)
{
    g_auto(VrFd) upload = open("upload", O_RDONLY);
    g_auto(VrFd) tree = create("tree");
    return vr_upload_to_tree(upload, tree, cancelled, error);
}

static size_t send_directory(const char *directory)
{
    g_auto(VrFd) upload = create("upload");
    g_autoptr(GError) error = NULL;
    size_t count = 0;
    bool sent = vr_upload_pack(directory, upload, &count, &error) && convert(NULL, &error);
    cr_assert(sent, "%s", error ? error->message : "");
    return count;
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

Test(tree, every_tar_restores_what_was_packed)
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

Test(tree, an_upload_holds_what_git_would_not_ignore)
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

Test(tree, inner_repositories_follow_their_own_rules)
{
    shell("git init -q w; cd w; echo '*.o' > .gitignore; for r in nested module; do git init -q $r\n"
          "echo '*.log' > $r/.gitignore; touch $r/a.o $r/a.log; done\n"
          "git -C module -c user.name=t -c user.email=t@t commit -q --allow-empty -m t\n"
          "git update-index --add module");
    send_directory("w");
    expect_names(".gitignore module/ module/.gitignore module/a.o nested/ nested/.gitignore nested/a.o ");
}

Test(tree, gitignore_holds_outside_a_repository)
{
    shell("mkdir -p w/out; cd w; echo out > .gitignore; touch a out/b; git init -q inner; touch inner/c");
    send_directory("w");
    expect_names(".gitignore a inner/ inner/c ");
    shell("[ ! -e w/.git ]");
}

Test(tree, a_repository_that_git_cannot_read_is_not_sent_whole)
{
    shell("git init -q w; touch w/a; echo broken > w/.git/index");
    g_auto(VrFd) upload = create("upload");
    g_autoptr(GError) error = NULL;
    cr_assert_not(vr_upload_pack("w", upload, &(size_t){0}, &error));
    cr_assert(strstr(error->message, "index"), "%s", error->message);
}

Test(tree, another_programs_tar_is_taken)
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

Test(tree, nothing_leads_out_of_the_directory)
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

Test(tree, a_damaged_or_oversized_upload_is_the_senders_fault)
{
    shell("head -c 300000 /dev/urandom > a; ln a b; tar czf whole a");
    for (const char *const *script = LIST(": > upload", "echo text | gzip > upload", "tar cf upload a",
                                          "gzip < whole > upload", "head -c 200000 whole > upload");
         *script; script++) {
        shell(*script);
        expect_refusal(VR_ERROR_INVALID, "not a whole gzipped tar");
    }
    shell("tar czf upload a b");
    expect_refusal(VR_ERROR_INVALID, "hard link");
    shell("truncate -s 9G hole; tar czSf upload hole");
    expect_refusal(VR_ERROR_TOO_LARGE, "8 GiB");
}

Test(tree, a_full_disk_is_this_machines_fault)
{
    shell("head -c 300000 /dev/zero > a; tar czf upload a; ln -s /dev/full tree");
    expect_refusal(VR_ERROR_FAILED, "No space left");
}

Test(tree, only_mirrors_that_are_idle_and_free_are_pruned)
{
    shell("for m in idle held recent; do mkdir -p mirrors/$m/objects; touch mirrors/$m.lock; done\n"
          "touch -d '2 days ago' mirrors/idle.lock mirrors/held.lock");
    g_auto(VrFd) held = open("mirrors/held.lock", O_RDONLY);
    cr_assert_eq(flock(held, LOCK_EX), 0);
    vr_checkout_prune(".", VR_DAY);
    expect_output("LC_ALL=C ls mirrors", "held\nheld.lock\nrecent\nrecent.lock\n");
}
