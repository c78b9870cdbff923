/* Runs git with nothing of the server's account, within bounds, and explains its failures. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "checkout_private.h"
#include "tunnel.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/secret.h"

#define LISTING_SILENCE_MS VR_MINUTE
#define FETCH_SILENCE_MS (5 * VR_MINUTE)
#define MEASURE_MS 100
#define MAX_SETTINGS_BYTES ((size_t)1 << 20)

/* The first match decides. */
static const struct {
    const char *pattern;
    VrErrorCode code;
    const char *cause;
} causes[] = {
    {"^(?!remote: ).*(No space left on device|Disk quota exceeded|Read-only file system)", VR_ERROR_FAILED,
     "the cell cannot write to its data directory"},
    {"HOST IDENTIFICATION HAS CHANGED|Host key for .* has changed", VR_ERROR_FORBIDDEN,
     "the host's key is not the pinned one; if it changed on purpose, put the new one, from ssh-keyscan, "
     "under knownHosts in the --repo-credential"},
    {"Host key verification failed", VR_ERROR_FORBIDDEN,
     "the host's key is not among those pinned; add it, from ssh-keyscan, under knownHosts in the "
     "--repo-credential"},
    {"Problem with the SSL CA cert|error setting certificate|error reading ca cert", VR_ERROR_FORBIDDEN,
     "the trusted certificates are unreadable; check the caCertificate in the --repo-credential"},
    {"certificate subject name|does not match target host", VR_ERROR_FORBIDDEN,
     "the server's certificate is for another name; use that name in the URL"},
    {"certificate verification failed|SSL certificate problem|server verification failed", VR_ERROR_FORBIDDEN,
     "the server's certificate is not trusted; if a private CA signed it, put that under caCertificate in "
     "the --repo-credential"},
    {"could not read Username|Authentication failed|returned error: 40[13]|Permission denied \\(",
     VR_ERROR_UNAUTHORIZED},
    {"(?i)repository.* not found|not appear to be a git repository|repository not exported|not valid: is "
     "this",
     VR_ERROR_NOT_FOUND,
     "the server has no such repository, or hides it; check the URL and the --repo-credential"},
    {"Failed to connect|Couldn't connect|unable to connect|ssh: connect to host", VR_ERROR_UNAVAILABLE,
     "cannot connect; check the host, the port and the network path from the cell"},
    {"not our ref|unadvertised object", VR_ERROR_NOT_FOUND,
     "the repository has no such commit; was it pushed?"},
    {"attempting to allocate .* over limit", VR_ERROR_TOO_LARGE,
     "an object is larger than the limit of 2 GiB"},
    {"early EOF|RPC failed|unexpected disconnect|Connection (reset|closed)|returned error: (5..|429)",
     VR_ERROR_UNAVAILABLE, "the server failed or hung up; try again"},
};

typedef struct {
    VrCheckoutJob *job;
    const VrGit *git;
    int64_t measure_at, bytes, grew_at;
} Watch;

void vr_git_configure(GStrv *environment, const char *key, const char *value)
{
    int64_t count = 0;
    vr_text_to_int(g_environ_getenv(*environment, "GIT_CONFIG_COUNT"), 0, INT_MAX, &count);
    g_autofree char *key_name = g_strdup_printf("GIT_CONFIG_KEY_%d", (int)count);
    g_autofree char *value_name = g_strdup_printf("GIT_CONFIG_VALUE_%d", (int)count);
    g_autofree char *total = g_strdup_printf("%d", (int)count + 1);
    *environment = g_environ_setenv(*environment, key_name, key, TRUE);
    *environment = g_environ_setenv(*environment, value_name, value, TRUE);
    *environment = g_environ_setenv(*environment, "GIT_CONFIG_COUNT", total, TRUE);
}

static GStrv environment_for(const VrCheckoutJob *job, const VrGit *git)
{
    const VrRemote *remote = git->remote;
    /* Not in the repository, which several jobs may be reading. */
    g_autofree char *index = g_build_filename(job->scratch, "index", NULL);
    const char *const variables[][2] = {
        {"PATH", g_getenv("PATH") ?: "/usr/bin:/bin"},
        {"HOME", job->scratch}, /* which has no .netrc */
        {"LC_ALL", "C"},
        {"GIT_CONFIG_NOSYSTEM", "1"},
        {"GIT_CONFIG_GLOBAL", "/dev/null"},
        {"GIT_ATTR_NOSYSTEM", "1"},
        {"GIT_INDEX_FILE", index},
        {"GIT_TERMINAL_PROMPT", "0"},
        {"GIT_NO_LAZY_FETCH", "1"},
        {"GIT_ALLOC_LIMIT", "2g"},
        {"GIT_ALLOW_PROTOCOL", remote ? remote->url->scheme : "file"},
    };
    static const char *const settings[][2] = {
        {"core.hooksPath", "/dev/null"},
        {"fetch.recurseSubmodules", "no"},
        {"fetch.unpackLimit", "1"},
        {"maintenance.auto", "false"},
    };
    GStrv environment = remote ? g_strdupv(remote->environment) : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        environment = g_environ_setenv(environment, variables[i][0], variables[i][1], TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        vr_git_configure(&environment, settings[i][0], settings[i][1]);
    if (git->is_sparse)
        vr_git_configure(&environment, "core.sparseCheckout", "true");
    return environment;
}

static bool keep_watch(void *data, int64_t silent_ms, GError **error)
{
    Watch *watch = data;
    const VrGit *git = watch->git;
    int64_t now = vr_monotonic_ms();
    if (git->growing && now >= watch->measure_at) {
        int64_t bytes = vr_checkout_job_measure(watch->job, git->growing).content;
        if (bytes > VR_TREE_MAX_BYTES)
            return vr_fail(error, VR_ERROR_TOO_LARGE, "the repository is larger than the limit of %d GiB",
                           (int)(VR_TREE_MAX_BYTES >> 30));
        if (!vr_share_claim(watch->job, 0, error))
            return false;
        watch->grew_at = bytes != watch->bytes ? now : watch->grew_at;
        watch->bytes = bytes;
        /* A tree of many files is measured less often. */
        watch->measure_at = now + MEASURE_MS + 10 * (vr_monotonic_ms() - now);
    }
    int64_t allowed_ms = vr_str_equal(git->words[0], "ls-remote") ? LISTING_SILENCE_MS : FETCH_SILENCE_MS;
    if (git->remote && MIN(silent_ms, now - watch->grew_at) > allowed_ms)
        return vr_fail(error, VR_ERROR_UNAVAILABLE,
                       "the server sent nothing for %d s; check it and the network path from the cell",
                       (int)(allowed_ms / VR_SECOND));
    return vr_checkout_job_check(watch->job, error);
}

/* Git's words, which include the server's, as the tenant may see them. */
static char *quote(const VrCheckoutJob *job)
{
    g_autoptr(GString) words = g_string_new(job->complaints->str);
    /* Of ssh's page about a changed key, only the fingerprint is worth keeping. */
    const char *fingerprint = strstr(words->str, "The fingerprint for the ");
    const char *end = fingerprint ? strstr(fingerprint, ".\n") : NULL;
    if (end)
        g_string_erase(g_string_truncate(words, (size_t)(end - words->str)), 0, fingerprint - words->str);

    const char *const hidden[][2] = {
        {job->basic_login, "****"},
        {vr_json_str(job->checkout->login, "password"), "****"},
        {job->workspace, "."},
        {job->scratch, "..."},
        {job->team, "..."},
        {"fatal: Could not read from remote repository.\n", ""},
        {"Please make sure you have the correct access rights\nand the repository exists.\n", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(hidden); i++) {
        if (hidden[i][0] && *hidden[i][0])
            g_string_replace(words, hidden[i][0], hidden[i][1], 0);
    }
    return vr_text_printable(words->str, -1, 600);
}

static const char *explain_refusal(const VrCheckoutJob *job, const VrRemote *remote)
{
    bool ssh = remote && vr_str_equal(remote->url->scheme, "ssh");
    if (remote && remote->login_offered)
        return "the server refused the login; check that the --repo-credential is current and may read this "
               "repository";
    bool has_login = vr_json_str(job->checkout->login, ssh ? "privateKey" : "password") != NULL;
    const char *hosts = vr_json_str(job->checkout->login, "hosts");
    if (has_login && job->withholds_login)
        return "the server wants a login, which these submodules do not get; for a pull request from a fork, "
               "add the source's credential to the Pipeline's spec.forks.credentials, and for an offered "
               "library, name in full a version in its protectedRefs";
    if (has_login && hosts && remote && !vr_hosts_allow(hosts, remote->url))
        return "the server wants a login, but is not among the hosts of the --repo-credential; a team admin "
               "can "
               "add it with varroactl secret set --host";
    if (has_login)
        return "the server wants a login, but the --repo-credential goes only to servers that the run's own "
               "repositories name; add one on this server with --repo";
    return ssh ? "the server wants a login; give a --repo-credential that has a privateKey"
               : "the server wants a login; give a --repo-credential that has a username and password, or a "
                 "token under secret";
}

static bool explain(const VrCheckoutJob *job, const VrGit *git, int exit_code, GError **error)
{
    g_autofree char *said = quote(job);
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
        /* Without a remote, the words may be a file's name, and say nothing about a server. */
        bool applies = git->remote || causes[i].code == VR_ERROR_FAILED;
        if (applies &&
            g_regex_match_simple(causes[i].pattern, job->complaints->str, G_REGEX_RAW | G_REGEX_MULTILINE, 0))
            return vr_fail(error, causes[i].code, "%s (git: %s)",
                           causes[i].cause ?: explain_refusal(job, git->remote), said);
    }
    return vr_fail(error, VR_ERROR_INVALID, "git %s exited with %d: %s", git->words[0], exit_code, said);
}

bool vr_git(VrCheckoutJob *job, const VrGit *git, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    /* Left to search, git would use a repository that the data directory happens to be in. */
    g_strv_builder_add_many(builder, "git", "-C", job->scratch, "--git-dir", git->git_dir ?: "/dev/null",
                            NULL);
    if (git->work_tree)
        g_strv_builder_add_many(builder, "--work-tree", git->work_tree, NULL);
    g_strv_builder_addv(builder, (const char **)git->words);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_auto(GStrv) environment = environment_for(job, git);
    g_auto(VrFd) input = git->input ? memfd_create("git", MFD_CLOEXEC) : -1;
    if (git->input &&
        (!vr_write_all(input, git->input->str, git->input->len) || lseek(input, 0, SEEK_SET) < 0))
        return vr_fail_errno(error, "cannot give git its input");

    int64_t now = vr_monotonic_ms();
    Watch watch = {.job = job, .git = git, .measure_at = now + MEASURE_MS, .grew_at = now};
    g_string_truncate(job->complaints, 0);
    int code = vr_capture_run(&(VrCapture){.argv = (const char *const *)argv,
                                           .environment = (const char *const *)environment,
                                           .input = input,
                                           .output = git->output,
                                           .separator = git->lines ? '\n' : '\0',
                                           .on_record = git->on_record,
                                           .record_data = git->data,
                                           .on_tick = keep_watch,
                                           .tick_data = &watch,
                                           .complaints = job->complaints},
                              error);
    /* It may have filled a small disk between two measurements. */
    if (code > 0 && git->growing && !vr_share_claim(job, 0, error))
        return false;
    if (code > 0 && git->remote && !vr_proxy_tunnel_check(git->remote->tunnel, error))
        return false;
    return code == 0 || (code > 0 && explain(job, git, code, error));
}

static bool keep_first(void *data, const char *record, GError **error)
{
    char **line = data;
    *line = *line ?: g_strdup(record);
    return true;
}

char *vr_git_line(VrCheckoutJob *job, const char *git_dir, const char *const *words, GError **error)
{
    g_autofree char *line = NULL;
    VrGit git = {.words = words, .git_dir = git_dir, .lines = true, .on_record = keep_first, .data = &line};
    return vr_git(job, &git, error) ? g_strdup(line ?: "") : NULL;
}

char *vr_git_commit_of(VrCheckoutJob *job, const char *git_dir, const char *revision, GError **error)
{
    g_autofree char *peeled = g_strconcat(revision, "^{commit}", NULL);
    return vr_git_line(job, git_dir, VR_WORDS("rev-parse", "--verify", peeled), error);
}

static bool add_line(void *data, const char *line, GError **error)
{
    GString *text = g_string_append_c(g_string_append(data, line), '\n');
    if (g_str_has_prefix(text->str, "\xFF\xFE") || g_str_has_prefix(text->str, "\xFE\xFF"))
        return vr_fail(error, VR_ERROR_INVALID, "it is not text; save it as UTF-8");
    return text->len <= MAX_SETTINGS_BYTES ||
           vr_fail(error, VR_ERROR_TOO_LARGE, "it is larger than the limit of 1 MiB");
}

/* By way of its input, since git takes a byte order mark there but not in a blob. Without includes, it cannot
 * lead to a file of this machine. */
bool vr_git_read_settings(VrCheckoutJob *job, const char *git_dir, const char *commit, const char *name,
                          VrRecordCallback on_setting, void *data, GError **error)
{
    g_autofree char *blob = g_strconcat(commit, ":", name, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    const VrGit show = {VR_WORDS("cat-file", "blob", blob), .git_dir = git_dir, .lines = true,
                        .on_record = add_line, .data = text};
    const VrGit list = {VR_WORDS("config", "--file", "-", "--no-includes", "--list", "-z"), .input = text,
                        .on_record = on_setting, .data = data};
    return vr_git(job, &show, error) && vr_git(job, &list, error);
}

bool vr_git_check_version(VrCheckoutJob *job, GError **error)
{
    static atomic_bool has_passed;
    if (has_passed)
        return true;
    g_autofree char *program = g_find_program_in_path("git");
    if (!program)
        return vr_fail(error, VR_ERROR_FAILED,
                       "git is not installed where the cell runs; an admin must install git 2.37 or later");
    g_autofree char *line = vr_git_line(job, NULL, VR_WORDS("version"), error);
    if (!line)
        return false;
    /* An older git ignores http.curloptResolve, and would look the host up again. */
    g_autofree char *shown = vr_text_printable(line, -1, 60);
    has_passed = g_str_has_prefix(line, "git version ") && strverscmp(line, "git version 2.37") >= 0;
    return has_passed ||
           vr_fail(error, VR_ERROR_FAILED,
                   "the cell has %s, which cannot be held to the destination policy; an admin must install "
                   "git 2.37 or later",
                   shown);
}
