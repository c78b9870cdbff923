/* A workspace's .git. It stands alone, so it also works in a container that mounts nothing else. */
#include <string.h>

#include "repository.h"
#include "varroa/base/text.h"

void vr_git_directory_append(VrGitDirectory *git, const char *name, const char *text)
{
    g_hash_table_insert(git->texts, g_strdup(name),
                        g_strconcat(g_hash_table_lookup(git->texts, name) ?: "", text, NULL));
}

static void append_quoted(GString *out, const char *text)
{
    g_string_append_c(out, '"');
    for (; *text; text++) {
        if (strchr("\"\\\n", *text))
            g_string_append_c(out, '\\');
        g_string_append_c(out, *text == '\n' ? 'n' : *text);
    }
    g_string_append_c(out, '"');
}

void vr_git_directory_configure(VrGitDirectory *git, const char *section, const char *subsection,
                                const char *key, const char *value)
{
    g_autoptr(GString) header = g_string_append(g_string_new("["), section), line = g_string_new(NULL);
    if (subsection)
        append_quoted(g_string_append_c(header, ' '), subsection);
    g_string_append(header, "]\n");
    const char *last = g_strrstr(g_hash_table_lookup(git->texts, "config") ?: "", "\n[");
    g_string_printf(line, "%s\t%s = ", last && g_str_has_prefix(last + 1, header->str) ? "" : header->str,
                    key);
    /* Tools read the URL with patterns of their own, which expect no quotes. */
    if (strpbrk(value, "\"\\\n\t ;#"))
        append_quoted(line, value);
    else
        g_string_append(line, value);
    vr_git_directory_append(git, "config", g_string_append_c(line, '\n')->str);
}

static void add_packs(VrGitDirectory *git, const VrObjects *objects)
{
    for (guint i = 0; i < objects->layers->len; i++) {
        for (const char *const *extension = VR_WORDS("pack", "idx", objects->is_partial ? "promisor" : NULL);
             *extension; extension++) {
            g_autofree char *path = vr_layer_path(objects, objects->layers->pdata[i], *extension);
            const char *name = path + strlen(objects->git_dir) + 1;
            struct stat status = {0};
            if (stat(path, &status) == 0 && status.st_size == 0)
                vr_git_directory_append(git, name, "");
            else
                vr_git_directory_store(git, name, path, status.st_size);
        }
    }
}

static void configure_origin(VrGitDirectory *git, const VrRepository *repository)
{
    const VrCloneOptions *options = repository->clone->options;
    const char *branch = vr_repository_branch(repository);
    g_autofree char *single = branch && options->depth
                                  ? g_strdup_printf("+" VR_HEADS "%s:" VR_TRACKING "%s", branch, branch)
                                  : NULL;
    vr_git_directory_configure(git, "remote", "origin", "url", repository->clone->origin);
    const char *const *refspecs =
        (const char *const *)options->refspecs ?: VR_WORDS(single ?: VR_DEFAULT_REFSPEC);
    for (; *refspecs; refspecs++)
        vr_git_directory_configure(git, "remote", "origin", "fetch", *refspecs);
    if (options->no_tags)
        vr_git_directory_configure(git, "remote", "origin", "tagOpt", "--no-tags");
    if (repository->objects->is_partial) {
        vr_git_directory_configure(git, "remote", "origin", "promisor", "true");
        vr_git_directory_configure(git, "remote", "origin", "partialclonefilter", "blob:none");
    }
}

static bool tracks(const VrRepository *repository, const char *branch)
{
    g_autofree char *line = branch ? g_strconcat(" " VR_TRACKING, branch, "\n", NULL) : NULL;
    return line && strstr(repository->refs, line);
}

static void add_refs(VrGitDirectory *git, const VrRepository *repository)
{
    const char *branch = repository->clone->nesting == 0 ? vr_repository_branch(repository) : NULL;
    g_autofree char *commit = g_strconcat(repository->commit, "\n", NULL);
    g_autofree char *head = branch ? g_strconcat("ref: ", repository->name, "\n", NULL) : NULL;
    vr_git_directory_append(git, "packed-refs", repository->refs);
    vr_git_directory_append(git, "HEAD", head ?: commit);
    if (branch)
        vr_git_directory_append(git, repository->name, commit);
    if (tracks(repository, branch)) {
        vr_git_directory_configure(git, "branch", branch, "remote", "origin");
        vr_git_directory_configure(git, "branch", branch, "merge", repository->name);
    }
    if (tracks(repository, repository->default_branch)) {
        g_autofree char *target = g_strconcat("ref: " VR_TRACKING, repository->default_branch, "\n", NULL);
        vr_git_directory_append(git, VR_TRACKING "HEAD", target);
    }
}

VrGitDirectory *vr_git_directory_furnish(const VrRepository *repository)
{
    const VrObjects *objects = repository->objects;
    VrGitDirectory *git = vr_git_directory_new(repository->commit);
    g_autofree char *boundary = vr_objects_boundary(objects);
    g_autofree char *patterns = vr_sparse_text(repository->clone->options);
    /* A container sees other owners, devices and inodes than those that the index was written with. */
    g_autofree char *core =
        g_strdup_printf("[core]\n\trepositoryformatversion = %d\n\tfilemode = true\n"
                        "\tbare = false\n\tlogallrefupdates = true\n"
                        "\tcheckStat = minimal\n\ttrustctime = false\n%s",
                        objects->id_length == 64, patterns ? "\tsparseCheckout = true\n" : "");
    vr_git_directory_append(git, "config", core);
    if (objects->id_length == 64)
        vr_git_directory_configure(git, "extensions", NULL, "objectformat", "sha256");
    configure_origin(git, repository);
    add_refs(git, repository);
    add_packs(git, objects);
    if (boundary)
        vr_git_directory_append(git, "shallow", boundary);
    if (patterns)
        vr_git_directory_append(git, "info/sparse-checkout", patterns);
    return git;
}
