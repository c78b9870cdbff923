/* A team's first-seen keys are one file a host, so that pinning one is a single link(). */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "checkout_private.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/host_key.h"

#define MAX_PIN_BYTES 65536

char *vr_host_keys_alias(const VrRepositoryUrl *url)
{
    return url->port == 22 ? g_strdup(url->host) : g_strdup_printf("[%s]:%u", url->host, url->port);
}

static char *pin_path(const VrCheckoutJob *job, const VrRepositoryUrl *url)
{
    return g_strdup_printf("%s/host-keys/%.240s:%u", job->team, url->host, url->port);
}

static char *read_text(const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = vr_file_read(path, MAX_PIN_BYTES, error);
    return bytes ? g_strdup(g_bytes_get_data(bytes, NULL) ?: "") : NULL;
}

bool vr_host_keys_prepare(const VrCheckoutJob *job, const VrRepositoryUrl *url, bool *pinned, GError **error)
{
    g_autofree char *pin = pin_path(job, url);
    g_autofree char *keys = g_strdup(vr_json_str(job->checkout->login, "knownHosts"));
    if (!keys && (access(pin, F_OK) == 0 || errno != ENOENT) && !(keys = read_text(pin, error)))
        return false;
    *pinned = keys != NULL;
    return vr_checkout_write(job->scratch, VR_KNOWN_HOSTS_FILE, keys ?: "", error);
}

/* Returns 0 or an errno. */
static int create_whole(const char *path, const char *text)
{
    g_autofree char *temporary = g_strconcat(path, ".XXXXXX", NULL);
    g_auto(VrFd) fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0600);
    int fault =
        fd >= 0 && vr_write_all(fd, text, strlen(text)) && fsync(fd) == 0 && link(temporary, path) == 0
            ? 0
            : errno;
    unlink(temporary);
    return fault;
}

bool vr_host_keys_pin(const VrCheckoutJob *job, const VrRepositoryUrl *url, GError **error)
{
    if (vr_json_str(job->checkout->login, "knownHosts"))
        return true;
    g_autofree char *path = g_build_filename(job->scratch, VR_KNOWN_HOSTS_FILE, NULL);
    g_autofree char *seen = read_text(path, error);
    if (!seen || !strchr(seen, ' '))
        return seen != NULL;

    g_autofree char *pin = pin_path(job, url);
    g_autofree char *directory = g_path_get_dirname(pin);
    g_autofree char *alias = vr_host_keys_alias(url);
    if (!vr_directory_make(directory, error))
        return false;
    int fault = access(pin, F_OK) == 0 ? EEXIST : create_whole(pin, seen);
    if (fault == EEXIST) {
        /* Another checkout may have met the host at the same time. */
        g_autofree char *first = read_text(pin, error);
        return first && (vr_str_equal(first, seen) ||
                         vr_fail(error, VR_ERROR_FORBIDDEN,
                                 "%s showed two different keys; put the right ones, from ssh-keyscan, under "
                                 "knownHosts in the --repo-credential",
                                 alias));
    }
    if (fault != 0)
        return vr_fail(error, VR_ERROR_FAILED, "cannot keep the key of %s: %s", alias, g_strerror(fault));
    g_autofree char *fingerprint = vr_host_key_fingerprint(g_strchomp(strchr(seen, ' ') + 1));
    vr_checkout_job_note(job, "Pinned the host key of %s, seen for the first time: %s", alias,
                         fingerprint ?: "");
    return vr_directory_sync(directory, error);
}
