#include "varroa/base/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/un.h>

#include "varroa/base/file.h"
#include "varroa/base/text.h"

static const VrAddress mapped_prefix = {{[10] = 0xff, [11] = 0xff}};

static bool is_ipv4(const VrAddress *address)
{
    return memcmp(address->bytes, mapped_prefix.bytes, 12) == 0;
}

bool vr_address_parse(const char *text, VrAddress *address)
{
    VrAddress parsed = mapped_prefix;
    if (inet_pton(AF_INET, text, parsed.bytes + 12) != 1 && inet_pton(AF_INET6, text, parsed.bytes) != 1)
        return false;
    *address = parsed;
    return true;
}

bool vr_address_from_socket(const struct sockaddr *socket_address, VrAddress *address)
{
    *address = mapped_prefix;
    if (socket_address->sa_family == AF_INET)
        memcpy(address->bytes + 12, &((const struct sockaddr_in *)socket_address)->sin_addr, 4);
    else if (socket_address->sa_family == AF_INET6)
        memcpy(address->bytes, &((const struct sockaddr_in6 *)socket_address)->sin6_addr, 16);
    else
        return false;
    return true;
}

char *vr_address_format(const VrAddress *address)
{
    char text[INET6_ADDRSTRLEN];
    bool short_form = is_ipv4(address);
    return g_strdup(inet_ntop(short_form ? AF_INET : AF_INET6, address->bytes + (short_form ? 12 : 0), text,
                              sizeof text));
}

bool vr_address_is_loopback(const VrAddress *address)
{
    return is_ipv4(address) ? address->bytes[12] == 127 : memcmp(address->bytes, &in6addr_loopback, 16) == 0;
}

bool vr_host_is_loopback(const char *host)
{
    VrAddress address;
    return g_ascii_strcasecmp(host, "localhost") == 0 ||
           (vr_address_parse(host, &address) && vr_address_is_loopback(&address));
}

bool vr_network_parse(const char *text, VrNetwork *network, GError **error)
{
    const char *slash = strchr(text, '/');
    g_autofree char *base = g_strndup(text, strcspn(text, "/"));
    int64_t width = strchr(base, ':') ? 128 : 32, bits = width;
    VrAddress address;
    if (!vr_address_parse(base, &address) || (slash && !vr_text_to_int(slash + 1, 0, width, &bits)))
        return vr_fail(error, VR_ERROR_USAGE,
                       "\"%.60s\" is not a network; write one such as 10.0.0.0/8 or fd00::/8", text);
    *network = (VrNetwork){address, (unsigned)(128 - width + bits)};
    return true;
}

bool vr_network_contains(const VrNetwork *network, const VrAddress *address)
{
    unsigned whole = network->bits / 8, rest = network->bits % 8;
    return memcmp(network->base.bytes, address->bytes, whole) == 0 &&
           (rest == 0 || (network->base.bytes[whole] ^ address->bytes[whole]) >> (8 - rest) == 0);
}

bool vr_host_port_parse(const char *text, char **host, unsigned *port, GError **error)
{
    const char *colon = strrchr(text, ':');
    bool bracketed = colon && text[0] == '[' && colon[-1] == ']';
    int64_t number;
    if (!colon || (!bracketed && strchr(text, ':') != colon) || !vr_text_to_int(colon + 1, 0, 65535, &number))
        return vr_fail(error, VR_ERROR_USAGE,
                       "\"%.80s\" is not HOST:PORT; write 127.0.0.1:7420, 0.0.0.0:7420 or [::1]:7420", text);
    *host = colon == text ? g_strdup("0.0.0.0")
                          : g_strndup(text + bracketed, (size_t)(colon - text) - (bracketed ? 2 : 0));
    *port = (unsigned)number;
    return true;
}

char *vr_host_port_format(const char *host, unsigned port)
{
    return g_strdup_printf(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

static int listen_on(const struct sockaddr *address, socklen_t length, const char *shown, GError **error)
{
    g_auto(VrFd) fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (fd >= 0 && bind(fd, address, length) == 0 && listen(fd, SOMAXCONN) == 0)
        return g_steal_fd(&fd);
    if (errno == EADDRINUSE)
        vr_fail(error, VR_ERROR_EXISTS,
                "%s is already in use; stop what listens there, or choose another --listen", shown);
    else
        vr_fail_errno(error, "cannot listen on %s", shown);
    return -1;
}

int vr_listen_tcp(const char *host, unsigned *port, GError **error)
{
    g_autofree char *shown = vr_host_port_format(host, *port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM,
                                   .ai_family = vr_str_equal(host, "localhost") ? AF_INET : AF_UNSPEC};
    struct addrinfo *found;
    int status = getaddrinfo(host, strrchr(shown, ':') + 1, &hints, &found);
    if (status != 0) {
        vr_fail(error, VR_ERROR_FAILED, "cannot listen on %s: %s", shown, gai_strerror(status));
        return -1;
    }
    int fd = listen_on(found->ai_addr, found->ai_addrlen, shown, error);
    freeaddrinfo(found);

    /* The port sits at the same offset in both families. */
    struct sockaddr_in6 bound = {0};
    if (fd >= 0 && getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) == 0)
        *port = ntohs(bound.sin6_port);
    return fd;
}

int vr_listen_abstract(const char *name, GError **error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = g_strlcpy(address.sun_path + 1, name, sizeof address.sun_path - 1);
    return listen_on((struct sockaddr *)&address,
                     (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length), "a local socket",
                     error);
}

void vr_socket_tune(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){120000}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

char *vr_address_origin(const char *peer)
{
    VrAddress address;
    if (!strchr(peer, ':') || !vr_address_parse(peer, &address))
        return g_strdup(peer);
    memset(address.bytes + 8, 0, 8);
    g_autofree char *network = vr_address_format(&address);
    return g_strconcat(network, "/64", NULL);
}
