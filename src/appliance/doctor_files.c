/* What the doctor can tell from this machine's files. */
#include <errno.h>
#include <linux/magic.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "doctor.h"
#include "varroa/base/identity.h"
#include "varroa/store/directory.h"
#include "varroa/store/upkeep.h"

#define LEAST_ROOM_BYTES (UINT64_C(64) << 20)
#define AMPLE_ROOM_BYTES (UINT64_C(1) << 30)
#define LEAST_INODES 1000

/* --- The data directory. */

/* A volume's top may be root's, and open to the server's group. Its key is always the server's own. */
static uid_t find_servers_user(const char *directory, const struct stat *top)
{
    g_autofree char *key_path = g_build_filename(directory, "storage.key", NULL);
    struct stat key;
    return geteuid() ?: top->st_uid ?: stat(key_path, &key) == 0 ? key.st_uid : 0;
}

static void check_entries(VrDoctor *doctor, const char *directory, const struct stat *top)
{
    uid_t user = find_servers_user(directory, top);
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        struct stat status;
        if (g_str_equal(name, "lost+found") || stat(path, &status) < 0)
            continue;
        if (user != 0 && status.st_uid != user)
            vr_doctor_say(doctor, VR_FINDING_PROBLEM, "%s is not the server's; run: chown -R %u %s", path,
                          user, path);
        if ((status.st_mode & S_IRWXO) && !g_str_has_suffix(name, ".crt"))
            vr_doctor_say(doctor, top->st_mode & S_IXOTH ? VR_FINDING_PROBLEM : VR_FINDING_WARNING,
                          "%s is not private; run: chmod o= %s", path, path);
    }
}

static void check_disk(VrDoctor *doctor, const char *directory)
{
    struct statfs disk;
    if (statfs(directory, &disk) < 0)
        return;
    uint64_t room = (uint64_t)disk.f_bavail * (uint64_t)disk.f_frsize;
    g_autofree char *size = g_format_size_full(room, G_FORMAT_SIZE_IEC_UNITS);
    if (disk.f_type == NFS_SUPER_MAGIC)
        vr_doctor_say(doctor, VR_FINDING_WARNING,
                      "%s is on NFS, whose locks SQLite cannot trust; use a local disk", directory);
    if (disk.f_type == TMPFS_MAGIC && doctor->settings->has_operator)
        vr_doctor_say(doctor, VR_FINDING_WARNING, "%s is in memory, so a reboot loses it; use a disk",
                      directory);
    if (disk.f_files > 0 && disk.f_ffree < LEAST_INODES)
        vr_doctor_say(doctor, VR_FINDING_PROBLEM, "%s is out of inodes; remove files, or lower --keep-runs",
                      directory);
    if (room < AMPLE_ROOM_BYTES)
        vr_doctor_say(doctor, room < LEAST_ROOM_BYTES ? VR_FINDING_PROBLEM : VR_FINDING_WARNING,
                      "%s has only %s free; make room, or lower --keep-for or --keep-runs", directory, size);
    else
        vr_doctor_say(doctor, VR_FINDING_OK, "%s has %s free", directory, size);
}

void vr_doctor_check_directory(VrDoctor *doctor)
{
    const char *directory = doctor->settings->data_directory;
    struct stat top;
    if (stat(directory, &top) < 0 || access(directory, R_OK | W_OK | X_OK) < 0) {
        int fault = errno;
        vr_doctor_say(doctor, VR_FINDING_PROBLEM, "cannot use %s: %s; %s", directory, g_strerror(fault),
                      fault == ENOENT  ? "give the server's --data-dir, or start the server once"
                      : fault == EROFS ? "mount it for writing"
                                       : "run this as the server's user, who must own it");
        return;
    }
    check_entries(doctor, directory, &top);
    check_disk(doctor, directory);
}

void vr_doctor_check_database(VrDoctor *doctor)
{
    const char *directory = doctor->settings->data_directory;
    g_autoptr(GError) error = NULL;
    if (!doctor->settings->has_operator || access(directory, X_OK) < 0)
        return;
    if (vr_data_verify_database(directory, &error) && vr_data_verify_files(directory, &error))
        vr_doctor_say(doctor, VR_FINDING_OK,
                      "it is sound, its key opens every secret, and every run's files are whole");
    else
        vr_doctor_say(doctor, VR_FINDING_PROBLEM, "%s", error->message);
    if (vr_data_is_rotating_key(directory))
        vr_doctor_say(doctor, VR_FINDING_WARNING,
                      "a rotation of the storage key is pending; restart the server");
}

/* --- Certificates. */

static void check_dates(VrDoctor *doctor, const char *path, const X509 *certificate, const char *remedy)
{
    g_autoptr(GError) error = NULL;
    int64_t now = vr_wall_ms(), end = vr_certificate_end_ms(certificate);
    g_autofree char *when = vr_time_format(end);
    if (!vr_certificate_check_dates(certificate, now, &error))
        vr_doctor_say(doctor, VR_FINDING_PROBLEM, "%s %s; check this machine's clock, or %s", path,
                      error->message, remedy);
    else if (end - now < VR_CERTIFICATE_WARNING_MS)
        vr_doctor_say(doctor, VR_FINDING_WARNING, "%s expires at %s; %s", path, when, remedy);
    else
        vr_doctor_say(doctor, VR_FINDING_OK, "%s is valid until %s", path, when);
}

/* Only a warning, since a proxy may stand at that address. */
static void check_name(VrDoctor *doctor, X509 *certificate, const char *flag, const VrEndpoint *url)
{
    if (url && url->secure && X509_check_ip_asc(certificate, url->host, 0) != 1 &&
        X509_check_host(certificate, url->host, 0, 0, NULL) != 1)
        vr_doctor_say(doctor, VR_FINDING_WARNING,
                      "%s does not name %s, the host of %s; have it issued with that name",
                      doctor->settings->certificate_file, url->host, flag);
}

void vr_doctor_check_certificates(VrDoctor *doctor)
{
    const VrSettings *settings = doctor->settings;
    if (!settings->tls) {
        if (settings->host)
            vr_doctor_say(doctor, VR_FINDING_OK, "none is needed, since it serves plain HTTP");
        return;
    }
    bool is_given = settings->certificate_file != NULL;
    g_autofree char *authority = g_build_filename(settings->ca_directory, "ca.crt", NULL);
    g_autofree char *authority_key = g_build_filename(settings->ca_directory, "ca.key", NULL);
    const char *path = settings->certificate_file ?: authority;
    g_autoptr(GError) error = NULL;
    g_autoptr(SSL_CTX) pair = vr_tls_server_from_files(path, settings->key_file ?: authority_key, &error);
    if (!pair) {
        vr_doctor_say(doctor, VR_FINDING_PROBLEM, "%s; %s", error->message,
                      is_given
                          ? "give a certificate and its own key"
                          : "take ca.crt and ca.key from a backup, or runners will not trust the next ones");
        return;
    }
    X509 *certificate = SSL_CTX_get0_certificate(pair);
    check_dates(doctor, path, certificate,
                is_given ? "replace it, which needs no restart"
                         : "remove it, restart the server, and give every runner its new launch command");
    if (is_given) {
        check_name(doctor, certificate, "--public-url", settings->public_url);
        check_name(doctor, certificate, "--door-url", settings->door_url);
    }
}
