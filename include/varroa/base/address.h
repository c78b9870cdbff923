/* address.h: IP addresses, HOST:PORT pairs and listening sockets. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>

#include "varroa/base/error.h"

/* IPv4 is held in its IPv6-mapped form, so the two spellings of one address are equal. */
typedef struct {
    uint8_t bytes[16];
} VrAddress;

typedef struct {
    VrAddress base;
    unsigned bits; /* of the 128 */
} VrNetwork;

bool vr_address_parse(const char *text, VrAddress *address);
bool vr_address_from_socket(const struct sockaddr *socket_address, VrAddress *address);
char *vr_address_format(const VrAddress *address);
bool vr_address_is_loopback(const VrAddress *address);
/* True for "localhost" and for loopback literals. Resolves nothing. */
bool vr_host_is_loopback(const char *host);

/* "10.0.0.0/8", "fd00::/8" or a single address. */
bool vr_network_parse(const char *text, VrNetwork *network, GError **error);
bool vr_network_contains(const VrNetwork *network, const VrAddress *address);

/* Splits "host:port" or "[v6]:port". An empty host means every address. Caller frees @host. */
bool vr_host_port_parse(const char *text, char **host, unsigned *port, GError **error);
char *vr_host_port_format(const char *host, unsigned port);

/* Non-blocking listening sockets, or -1. A @port of 0 is replaced by the one chosen. */
int vr_listen_tcp(const char *host, unsigned *port, GError **error);
int vr_listen_abstract(const char *name, GError **error);

/* Small writes go out at once, and a peer that stops answering is given up after two minutes. */
void vr_socket_tune(int fd);

/* What counts as one client: @peer itself, or for IPv6 its /64. Caller frees. */
char *vr_address_origin(const char *peer);
