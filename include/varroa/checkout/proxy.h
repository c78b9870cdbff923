/* proxy.h: the HTTP proxy through which a cell reaches git servers. Immutable, so any thread may read one. */
#pragma once

#include "varroa/base/error.h"

typedef struct VrCloneProxy {
    char *url;     /* http://HOST:PORT */
    char *login;   /* USER:PASSWORD, or NULL */
    GStrv direct;  /* the domains and networks that are reached without it */
    GStrv by_name; /* the domains that it may resolve by itself */
} VrCloneProxy;

/* Each entry of the lists may hold several, between commas. Errors never quote @url or @login. */
VrCloneProxy *vr_clone_proxy_new(const char *url, const char *login, const char *const *direct,
                                 const char *const *by_name, GError **error);
void vr_clone_proxy_free(VrCloneProxy *proxy); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrCloneProxy, vr_clone_proxy_free)

/* @host is a name in lower case, or an address. Loopback is the cell's own, so it is always direct. */
bool vr_clone_proxy_skips(const VrCloneProxy *proxy, const char *host);
/* False for whatever a resolver might take for an address or for itself. "*" counts only @with_wildcard. */
bool vr_clone_proxy_resolves(const VrCloneProxy *proxy, const char *host, bool with_wildcard);
