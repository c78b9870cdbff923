/* endpoint.h: where an HTTP server is and whom to trust for it. Immutable and reference-counted,
 * so any thread may use one. */
#pragma once

#include "varroa/base/address.h"
#include "varroa/base/json.h"
#include "varroa/base/tls.h"

typedef struct {
    char *url;    /* scheme, authority and any path prefix, with no trailing slash */
    char *origin; /* scheme and authority alone: safe to log, where a prefix may hold a token */
    char *authority;
    char *host;
    unsigned port;
    bool secure;
    const char *prefix; /* the path part of url */
    /* If one of these is set, connections go there instead of to host and port. */
    char *abstract_socket, *unix_socket;
    bool is_foreign; /* not one of Varroa's servers, so errors give no advice about those */
    /* If set, a request dials only addresses that pass: see vr_destination_endpoint(). */
    bool (*check_address)(const json_t *policy, const VrAddress *address, GError **error);
    json_t *policy;
    VrTrust trust;
    SSL_CTX *tls; /* private: see vr_endpoint_tls() */
} VrEndpoint;

/* Copies @trust, which may be NULL. Errors do not quote @url. */
VrEndpoint *vr_endpoint_new(const char *url, const VrTrust *trust, GError **error);
/* The same, trusting the PEM file @ca_file or @fingerprint, if either is not NULL. */
VrEndpoint *vr_endpoint_new_trusting(const char *url, const char *ca_file, const char *fingerprint,
                                     GError **error);
VrEndpoint *vr_endpoint_new_local(const char *abstract_socket);
/* From "unix:///PATH" or "tcp://HOST:PORT", which uses TLS if there is a @trust. */
VrEndpoint *vr_endpoint_new_docker(const char *host, const VrTrust *trust, GError **error);
VrEndpoint *vr_endpoint_ref(VrEndpoint *endpoint);
void vr_endpoint_unref(VrEndpoint *endpoint); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrEndpoint, vr_endpoint_unref)

/* A client context for this endpoint, made on first use and borrowed from it. */
SSL_CTX *vr_endpoint_tls(VrEndpoint *endpoint);
