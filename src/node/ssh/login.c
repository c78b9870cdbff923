#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ssh_private.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/base/workers.h"
#include "varroa/model/destination.h"
#include "varroa/model/host_key.h"
#include "varroa/model/ssh_key.h"

#define CONNECT_MS 10000
#define EXCHANGE_SECONDS 20L
#define MAX_ADDRESSES 8
/* A stock sshd starts dropping connections at ten that have not yet logged in. */
#define LOGINS_PER_HOST 4
/* libssh's own set, but with GCM first, which processors speed up. */
#define CIPHERS                                                                                              \
    "aes256-gcm@openssh.com,aes128-gcm@openssh.com,chacha20-poly1305@openssh.com,aes256-ctr,aes192-ctr,"     \
    "aes128-ctr"
#define HOST_KEY_TYPES                                                                                       \
    "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,rsa-sha2-512,rsa-sha2-256"

struct VrSshLogin {
    VrSshTarget *target;
    char *pinned_key;
    json_t *policy;
    char *shown; /* host:port */
    VrSshLoginCallback callback;
    void *data;

    /* Guarded by the lock below. */
    bool cancelled;
    int socket;

    /* The worker's results. */
    ssh_session session;
    int socket_copy;
    char *host_key;
    VrSshStep step;
    GError *error;
};

static GMutex lock;
static GCond turn_changed;
static GList *logging_in; /* VrSshLogin */

static bool take_turn(VrSshLogin *login)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    while (!login->cancelled) {
        unsigned others = 0;
        for (const GList *link = logging_in; link; link = link->next)
            others += vr_str_equal(((VrSshLogin *)link->data)->shown, login->shown);
        if (others < LOGINS_PER_HOST) {
            logging_in = g_list_prepend(logging_in, login);
            return true;
        }
        g_cond_wait(&turn_changed, &lock);
    }
    return false;
}

static void end_turn(VrSshLogin *login)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    logging_in = g_list_remove(logging_in, login);
    g_cond_broadcast(&turn_changed);
}

/* Keeps @fd where a cancel can shut it down, which wakes the worker. False if it came too late. */
static bool keep_socket(VrSshLogin *login, int fd)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    vr_fd_close(login->socket);
    login->socket = fd;
    return !login->cancelled;
}

/* Returns 0 or an errno. */
static int connect_to(VrSshLogin *login, const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    int fault = connect(fd, address->ai_addr, address->ai_addrlen) < 0 ? errno : 0;
    if (!keep_socket(login, fd))
        return ECANCELED;
    if (fault == EINPROGRESS && poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, CONNECT_MS) <= 0)
        return ETIMEDOUT;
    if (fault == EINPROGRESS)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &fault, &(socklen_t){sizeof fault});
    vr_socket_tune(fd);
    /* What is unsent must die with the link, or a start could arrive after its step was run and cleared away.
     */
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    return fault;
}

/* The cell resolves no name itself, so it dials only what its NetworkPolicy has. */
static bool dial(VrSshLogin *login, GError **error)
{
    GStrv addresses = login->target->addresses;
    login->step = VR_SSH_STEP_DNS;
    if (!addresses || !addresses[0])
        return vr_fail(error, VR_ERROR_UNAVAILABLE, "%s",
                       login->target->unresolved ?: "its host has no address; check spec.host");

    login->step = VR_SSH_STEP_TCP;
    const struct addrinfo literal = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST};
    g_autoptr(GError) refusal = NULL;
    int fault = -1, tried = 0;
    for (size_t i = 0; addresses[i] && fault != 0 && tried < MAX_ADDRESSES; i++) {
        struct addrinfo *candidate;
        VrAddress address;
        if (getaddrinfo(addresses[i], strrchr(login->shown, ':') + 1, &literal, &candidate) != 0)
            continue;
        if (vr_address_from_socket(candidate->ai_addr, &address) &&
            vr_destination_check(login->policy, &address, refusal ? NULL : &refusal)) {
            fault = connect_to(login, candidate);
            tried++;
        }
        freeaddrinfo(candidate);
    }
    if (tried == 0)
        return vr_fail(error, VR_ERROR_FORBIDDEN, "%s",
                       refusal ? refusal->message : "the host has no IP address");
    if (fault != 0)
        return vr_fail(error, VR_ERROR_UNAVAILABLE,
                       "cannot connect to %s: %s; check the machine, its sshd and the network path",
                       login->shown, g_strerror(fault));
    return true;
}

static void configure(VrSshLogin *login)
{
    /* The pinned key's type goes first, so that a host that gains another type still offers it. */
    const char *pinned = login->pinned_key ?: "";
    g_autofree char *type = g_strndup(pinned, strcspn(pinned, " "));
    g_autofree char *types = g_strconcat(vr_str_equal(type, "ssh-rsa") ? "rsa-sha2-512,rsa-sha2-256" : type,
                                         *type ? "," : "", HOST_KEY_TYPES, NULL);

    ssh_session session = login->session = ssh_new();
    ssh_options_set(session, SSH_OPTIONS_PROCESS_CONFIG, &(bool){false});
    ssh_options_set(session, SSH_OPTIONS_HOST, "runner"); /* never looked up: the socket is ours */
    login->socket_copy = fcntl(login->socket, F_DUPFD_CLOEXEC, 3);
    ssh_options_set(session, SSH_OPTIONS_FD, &login->socket_copy);
    ssh_options_set(session, SSH_OPTIONS_USER, login->target->login.username);
    ssh_options_set(session, SSH_OPTIONS_SSH_DIR, "/nonexistent");
    ssh_options_set(session, SSH_OPTIONS_GLOBAL_KNOWNHOSTS, "/dev/null");
    ssh_options_set(session, SSH_OPTIONS_HOSTKEYS, types);
    ssh_options_set(session, SSH_OPTIONS_CIPHERS_C_S, CIPHERS);
    ssh_options_set(session, SSH_OPTIONS_CIPHERS_S_C, CIPHERS);
    ssh_options_set(session, SSH_OPTIONS_TIMEOUT, &(long){EXCHANGE_SECONDS});
}

static bool check_host_key(VrSshLogin *login, GError **error)
{
    ssh_key offered = NULL;
    if (ssh_get_server_publickey(login->session, &offered) == SSH_OK)
        login->host_key = vr_ssh_key_line(offered);
    ssh_key_free(offered);
    if (!login->host_key)
        return vr_fail(error, VR_ERROR_UNAVAILABLE, "%s offered no usable host key", login->shown);

    const char *pinned = login->pinned_key;
    if (!pinned || vr_str_equal(pinned, login->host_key))
        return true;
    g_autofree char *was = vr_host_key_fingerprint(pinned);
    g_autofree char *now = vr_host_key_fingerprint(login->host_key);
    return vr_fail(error, VR_ERROR_FORBIDDEN,
                   "the host key of %s has changed from %s to %s, so Varroa did not log in", login->shown,
                   was, now);
}

static bool authenticate(VrSshLogin *login, ssh_key key, GError **error)
{
    login->step = VR_SSH_STEP_LOGIN;
    int verdict = ssh_userauth_publickey(login->session, NULL, key);
    if (verdict == SSH_AUTH_SUCCESS)
        return true;
    if (verdict != SSH_AUTH_DENIED && verdict != SSH_AUTH_PARTIAL)
        return vr_fail(error, VR_ERROR_UNAVAILABLE, "the login to %s broke off: %s", login->shown,
                       ssh_get_error(login->session));

    g_autofree char *line = vr_ssh_key_line(key);
    g_autofree char *fingerprint = vr_host_key_fingerprint(line);
    return vr_fail(error, VR_ERROR_FORBIDDEN, "%s refused the key %s for the user \"%.64s\"; %s",
                   login->shown, fingerprint, login->target->login.username,
                   verdict == SSH_AUTH_PARTIAL ? "it wants a second factor, which Varroa cannot give"
                                               : "add the public key to that user's authorized_keys");
}

static bool open_session(VrSshLogin *login, ssh_key key, GError **error)
{
    if (!dial(login, error))
        return false;
    login->step = VR_SSH_STEP_HOST_KEY;
    configure(login);
    if (ssh_connect(login->session) != SSH_OK)
        return vr_fail(error, VR_ERROR_UNAVAILABLE,
                       "no SSH handshake with %s: %s; check that sshd listens on that port", login->shown,
                       ssh_get_error(login->session));
    if (!check_host_key(login, error))
        return false;
    return authenticate(login, key, error);
}

static void log_in(void *data)
{
    VrSshLogin *login = data;
    if (!take_turn(login))
        return;
    ssh_key key =
        vr_ssh_key_read(login->target->login.private_key, login->target->login.passphrase, &login->error);
    if (key)
        open_session(login, key, &login->error);
    end_turn(login);
    ssh_key_free(key);
}

void vr_ssh_session_free(ssh_session session, VrSshSocket socket)
{
    ssh_free(session);
    /* If libssh has closed the copy, its number may be another file's by now. */
    struct stat original, copy;
    if (fstat(socket.original, &original) == 0 && fstat(socket.copy, &copy) == 0 &&
        original.st_dev == copy.st_dev && original.st_ino == copy.st_ino)
        close(socket.copy);
    vr_fd_close(socket.original);
}

static void deliver(void *data)
{
    g_autofree VrSshLogin *login = data;
    VrSshSocket socket = {login->socket, login->socket_copy};
    if (login->error || login->cancelled) {
        vr_ssh_session_free(g_steal_pointer(&login->session), socket);
        socket = (VrSshSocket){-1, -1};
    }
    if (login->error)
        login->error->code = (int)login->step;
    if (!login->cancelled)
        login->callback(login->data, login->session, socket, login->host_key, login->error);
    vr_ssh_target_free(login->target);
    g_free(login->pinned_key);
    json_decref(login->policy);
    g_clear_error(&login->error);
    g_free(login->shown);
    g_free(login->host_key);
}

VrSshLogin *vr_ssh_login_start(VrLoop *loop, const VrSshTarget *target, const char *pinned_key,
                               const json_t *policy, VrSshLoginCallback callback, void *data)
{
    VrSshLogin *login = g_new(VrSshLogin, 1);
    *login = (VrSshLogin){.target = vr_ssh_target_copy(target),
                          .pinned_key = g_strdup(pinned_key),
                          .policy = json_deep_copy(policy),
                          .shown = vr_host_port_format(target->host, target->port),
                          .callback = callback,
                          .data = data,
                          .socket = -1,
                          .socket_copy = -1};
    const VrWorkClaim claim = {"login", login->target->team_uid ?: "", login->shown, LOGINS_PER_HOST};
    vr_work_submit(loop, &claim, log_in, deliver, login);
    return login;
}

void vr_ssh_login_cancel(VrSshLogin *login)
{
    if (!login)
        return;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    login->cancelled = true;
    if (login->socket >= 0)
        shutdown(login->socket, SHUT_RDWR);
    g_cond_broadcast(&turn_changed);
}
