#include "health.h"

#include <openssl/pem.h>
#include <stdio.h>

#include "varroa/appliance.h"
#include "varroa/base/address.h"
#include "varroa/base/clock.h"
#include "varroa/base/http_client.h"

/* Caller frees. */
static char *fingerprint_of(const char *path, GError **error)
{
    g_autoptr(BIO) file = BIO_new_file(path, "r");
    if (!file) {
        vr_fail_errno(error, "cannot read %s", path);
        return NULL;
    }
    g_autoptr(X509) certificate = PEM_read_bio_X509(file, NULL, NULL, NULL);
    if (!certificate) {
        vr_fail(error, VR_ERROR_INVALID, "%s holds no PEM certificate", path);
        return NULL;
    }
    return vr_tls_fingerprint(certificate);
}

VrEndpoint *vr_health_own_endpoint(const VrSettings *settings, GError **error)
{
    /* Pinning makes the names in the certificate, and who signed it, of no account. */
    g_autofree char *authority = g_build_filename(settings->ca_directory, "ca.crt", NULL);
    g_autofree char *pin =
        settings->tls ? fingerprint_of(settings->certificate_file ?: authority, error) : NULL;
    if (settings->tls && !pin)
        return NULL;
    g_autofree char *url =
        vr_settings_url_at(settings, vr_settings_listens_everywhere(settings) ? "localhost" : settings->host);
    return vr_endpoint_new(url, &(VrTrust){.fingerprint = pin}, error);
}

bool vr_health_ask(VrEndpoint *endpoint, const char *path, GError **error)
{
    g_auto(VrResponse) response = {0};
    VrHttpClient *client = vr_http_client_new(NULL);
    vr_fetch_wait(client, &(VrFetchSpec){.endpoint = endpoint, .path = path, .timeout_ms = 5 * VR_SECOND},
                  &response);
    vr_http_client_free(client);
    if (response.error)
        return vr_fail(error, VR_ERROR_FAILED, "%s", response.error->message);
    return response.status == 200 || vr_fail(error, VR_ERROR_FAILED, "%s%s answers %u; see the server's log",
                                             endpoint->origin, path, response.status);
}

static bool print_if_ready(const VrSettings *settings, GError **error)
{
    g_autoptr(VrEndpoint) endpoint = vr_health_own_endpoint(settings, error);
    if (!endpoint || !vr_health_ask(endpoint, "/readyz", error))
        return false;
    const char *pin = endpoint->trust.fingerprint;
    g_autofree char *outward = vr_settings_outward_url(settings);
    printf("URL: %s\n", outward);
    if (pin && !settings->certificate_file && !settings->proxy_host)
        printf("CA fingerprint: %s\n", pin);
    return true;
}

static bool check_health(VrArgs *args, GError **error)
{
    g_autoptr(VrSettings) settings = vr_settings_read(args, error);
    if (settings && !settings->host)
        return vr_fail(error, VR_ERROR_USAGE, "these roles listen nowhere; give them a --listen address");
    return settings && print_if_ready(settings, error);
}

const VrCommand vr_command_health = {
    .name = "health",
    .usage = "[FLAGS]",
    .summary = "Check that this machine's server is ready, and print its URL and CA fingerprint",
    .details = "Give it the flags that \"varroa serve\" was given, and run it as that user or as root.",
    .flags = vr_serve_flags,
    .run = check_health,
};
