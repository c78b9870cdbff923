#include <string.h>

#include "forge_private.h"
#include "varroa/base/crypto.h"
#include "varroa/base/text.h"

#define SIGNING_TOKEN_PREFIX "whsec_"

typedef struct {
    const char *forge, *event, *signature, *id;
} Headers;

/* Forgejo also sends Gitea's headers, and both send GitHub's. */
static const Headers dialects[] = {
    {"gitea", "x-forgejo-event", "x-forgejo-signature", "x-forgejo-delivery"},
    {"gitea", "x-gitea-event", "x-gitea-signature", "x-gitea-delivery"},
    {"gitlab", "x-gitlab-event", "x-gitlab-token", "idempotency-key"},
    {"github", "x-github-event", "x-hub-signature-256", "x-github-delivery"},
};

static const char *header(const VrDelivery *delivery, const char *name)
{
    return delivery->header(delivery->request, name);
}

static const Headers *dialect_of(const VrDelivery *delivery)
{
    const Headers *dialect = dialects;
    while (dialect < &dialects[G_N_ELEMENTS(dialects) - 1] && !header(delivery, dialect->event) &&
           !header(delivery, dialect->signature))
        dialect++;
    return dialect;
}

/* The body, or a form's field "payload". curl calls any body a form, so the type is not asked. */
static GBytes *payload_of(const VrDelivery *delivery)
{
    static const char field[] = "payload=";
    if (delivery->length < strlen(field) || memcmp(delivery->body, field, strlen(field)) != 0)
        return g_bytes_new_static(delivery->body, delivery->length);
    g_autofree char *encoded = g_strndup(delivery->body + strlen(field), delivery->length - strlen(field));
    return g_uri_unescape_bytes(g_strdelimit(encoded, "+", ' '), (gssize)strcspn(encoded, "&"), NULL, NULL)
               ?: g_bytes_new_static("", 0);
}

static bool has_hmac(const char *signature, const char *prefix, const char *secret, const void *bytes,
                     size_t length)
{
    g_autofree char *hex = g_compute_hmac_for_data(G_CHECKSUM_SHA256, (const guchar *)secret, strlen(secret),
                                                   bytes ?: "", length);
    g_autofree char *expected = g_strconcat(prefix, hex, NULL);
    return vr_secret_equal(signature, expected);
}

/* GitLab's signing tokens. */
static bool has_standard_signature(const VrDelivery *delivery, const char *secret)
{
    g_autoptr(GBytes) key = g_str_has_prefix(secret, SIGNING_TOKEN_PREFIX)
                                ? vr_base64_decode(secret + strlen(SIGNING_TOKEN_PREFIX))
                                : NULL;
    if (!key || g_bytes_get_size(key) == 0 || !header(delivery, "webhook-signature"))
        return false;
    g_autofree char *start = g_strconcat(header(delivery, "webhook-id") ?: "", ".",
                                         header(delivery, "webhook-timestamp") ?: "", ".", NULL);
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, g_bytes_get_data(key, NULL), g_bytes_get_size(key));
    guint8 digest[32];
    g_hmac_update(hmac, (const guchar *)start, -1);
    g_hmac_update(hmac, (const guchar *)delivery->body, (gssize)delivery->length);
    g_hmac_get_digest(hmac, digest, &(gsize){sizeof digest});
    g_autofree char *encoded = g_base64_encode(digest, sizeof digest);
    g_autofree char *expected = g_strconcat("v1,", encoded, NULL);
    g_auto(GStrv) offered = g_strsplit(header(delivery, "webhook-signature"), " ", 16);
    bool found = false;
    for (char **signature = offered; *signature; signature++)
        found |= vr_secret_equal(*signature, expected);
    return found;
}

static bool is_authentic(const VrDelivery *delivery, const Headers *dialect, const char *secret)
{
    const char *signature = header(delivery, dialect->signature);
    if (vr_str_equal(dialect->forge, "github"))
        return has_hmac(signature, "sha256=", secret, delivery->body, delivery->length);
    if (vr_str_equal(dialect->forge, "gitea")) {
        g_autoptr(GBytes) payload = payload_of(delivery);
        return has_hmac(signature, "", secret, g_bytes_get_data(payload, NULL), g_bytes_get_size(payload));
    }
    /* Digests, so that the time tells nothing of the secret's length either. */
    g_autofree char *given = vr_sha256_hex(signature ?: ""), *expected = vr_sha256_hex(secret);
    return vr_secret_equal(given, expected) || has_standard_signature(delivery, secret);
}

static void put_header(json_t *event, const char *field, const char *value)
{
    g_autofree char *printable = value ? vr_text_printable(value, -1, 100) : NULL;
    vr_json_put_str(event, field, printable);
}

json_t *vr_delivery_read(const VrDelivery *delivery, const char *secret, GError **error)
{
    const Headers *dialect = dialect_of(delivery);
    if (!is_authentic(delivery, dialect, secret ?: "") || !secret || !*secret) {
        vr_fail(error, VR_ERROR_UNAUTHORIZED,
                "the signature is missing or wrong; for the team's URL and secret: varroactl webhook show");
        return NULL;
    }
    if (!header(delivery, dialect->event)) {
        vr_fail(error, VR_ERROR_USAGE, "the header %s is missing", dialect->event);
        return NULL;
    }
    g_autoptr(GBytes) bytes = payload_of(delivery);
    json_auto_t *payload = vr_json_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), error);
    if (!payload)
        return NULL;
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes);
    json_auto_t *event = json_pack("{ss ss}", "forge", dialect->forge, "digest", digest);
    put_header(event, "event", header(delivery, dialect->event));
    put_header(event, "id", header(delivery, "webhook-id") ?: header(delivery, dialect->id));
    return vr_event_read(event, payload, error) ? json_incref(event) : NULL;
}
