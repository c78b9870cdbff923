/* tunnel.h: the way to one server through the admin's proxy. Neither git nor ssh can tell a proxy which
 * address to dial, so they connect to a port on loopback, and a thread of the cell asks the proxy. The port
 * leads to that server alone, and no child process gets the proxy's login. */
#pragma once

#include "checkout_private.h"

#define VR_TUNNEL_ADDRESS "127.0.0.1"

typedef struct VrProxyTunnel VrProxyTunnel;

/* Applies the destination policy. Sets @tunnel to NULL if @url's host is to be reached directly. */
bool vr_proxy_tunnel_open(const VrCheckoutJob *job, const VrRepositoryUrl *url, VrProxyTunnel **tunnel,
                          GError **error);
void vr_proxy_tunnel_free(VrProxyTunnel *tunnel); /* accepts NULL */

/* An HTTP client names its server in a URL, so it takes the tunnel as a proxy. Others connect to the port. */
const char *vr_proxy_tunnel_socks_url(const VrProxyTunnel *tunnel);
unsigned vr_proxy_tunnel_port(const VrProxyTunnel *tunnel);
/* Fails, with the cause, if the proxy did not carry the latest connection. Accepts NULL. */
bool vr_proxy_tunnel_check(const VrProxyTunnel *tunnel, GError **error);

/* lookup.c */

/* Every address of @host, as text, unchecked; none if DNS gives none within @wait_ms. Caller frees. */
GStrv vr_lookup_briefly(const VrCheckoutJob *job, const char *host, int64_t wait_ms, GError **error);
