#include "issuer.h"

#include "key_ring.h"
#include "varroa/base/clock.h"
#include "varroa/base/jwt.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"

#define STORED_KIND "id token keys"
#define KEYS_PATH "/.well-known/jwks.json"
#define DEFAULT_LIFETIME_MS VR_HOUR
#define DEFAULT_ROTATION_MS (30 * VR_DAY)
#define MAX_KEYS 20

/* The making of a key, on a worker. It frees itself. */
typedef struct {
    VrOperator *op; /* NULL once that has stopped */
    VrCall *call;   /* NULL if the schedule asked for it, or if its caller has gone */
    bool is_scheduled, revokes;
    json_t *jwk;
} Rotation;

struct VrIssuer {
    char *url;
    int64_t lifetime_ms, rotation_ms;
    GArray *ring;
    Rotation *rotation; /* the one under way */
};

static void save(VrOperator *op)
{
    json_auto_t *document = vr_key_ring_to_json(op->issuer->ring);
    vr_store_put(op->store, STORED_KIND, "ring", document, true);
}

/* The first key holds the loop up, once in an installation's life. A server that others can be told to trust
 * has made it before it serves, and one on a laptop may never need it. */
static const GArray *ring_of(VrOperator *op)
{
    if (op->issuer->ring->len == 0) {
        vr_key_ring_add(op->issuer->ring, vr_jwk_generate(), vr_wall_ms(), vr_wall_ms());
        save(op);
    }
    return op->issuer->ring;
}

char *vr_issuer_sign(VrOperator *op, json_t *claims, GError **error)
{
    const VrSigningKey *key = vr_key_ring_signer(ring_of(op), vr_wall_ms());
    json_int_t now = vr_wall_ms() / VR_SECOND;
    g_autofree char *id = vr_random_hex(16);
    json_object_update_new(claims,
                           json_pack("{ss ss sI sI sI}", "iss", op->issuer->url, "jti", id, "iat", now, "nbf",
                                     now - 60, "exp", now + op->issuer->lifetime_ms / VR_SECOND));
    char *token = vr_jwt_sign(key->jwk, claims);
    if (!token)
        vr_fail(
            error, VR_ERROR_FAILED,
            "the key for ID tokens cannot sign; a server admin replaces it with: varroactl id-token rotate");
    return token;
}

static void reply_with_keys(VrCall *call)
{
    const GArray *ring = ring_of(call->op);
    json_t *items = json_array();
    for (guint i = 0; i < ring->len; i++) {
        const VrSigningKey *key = &g_array_index(ring, VrSigningKey, i);
        g_autofree char *created = vr_time_format(key->created_at), *from = vr_time_format(key->signs_from);
        json_array_append_new(items, json_pack("{ss ss ss ss}", "id", vr_json_text(key->jwk, "kid"), "state",
                                               vr_key_ring_state(ring, i, vr_wall_ms()), "createdAt", created,
                                               "signsFrom", from));
    }
    json_auto_t *reply = json_pack("{ss so}", "issuer", call->op->issuer->url, "items", items);
    vr_call_reply(call, 200, reply);
}

static void make_key(void *data)
{
    Rotation *rotation = data;
    rotation->jwk = vr_jwk_generate();
}

static void on_key_made(void *data)
{
    g_autofree Rotation *rotation = data;
    json_auto_t *jwk = rotation->jwk;
    if (!rotation->op)
        return;
    VrIssuer *issuer = rotation->op->issuer;
    issuer->rotation = NULL;
    int64_t now = vr_wall_ms();
    int64_t signs_from =
        rotation->is_scheduled ? vr_key_ring_due(issuer->ring, issuer->rotation_ms, now) : now;
    /* What its caller did not wait for is not done, since nobody could be named for it in the audit log. */
    if (!signs_from || (!rotation->is_scheduled && !rotation->call))
        return;
    if (rotation->revokes)
        g_array_set_size(issuer->ring, 0);
    vr_key_ring_add(issuer->ring, json_incref(jwk), signs_from, now);
    save(rotation->op);
    vr_log("operator", "ID tokens have a new key, %s", vr_json_text(jwk, "kid"));
    if (!rotation->call)
        return;
    vr_audit(rotation->call, rotation->revokes ? "revoke" : "rotate", "IdTokenKey", vr_json_text(jwk, "kid"),
             NULL);
    reply_with_keys(rotation->call);
}

static Rotation *begin_rotation(const Rotation *outline)
{
    Rotation *rotation = outline->op->issuer->rotation = g_memdup2(outline, sizeof *outline);
    vr_loop_offload(outline->op->loop, make_key, on_key_made, rotation);
    return rotation;
}

static void tick(VrOperator *op)
{
    VrIssuer *issuer = op->issuer;
    if (vr_key_ring_prune(issuer->ring, vr_wall_ms()))
        save(op);
    if (!issuer->rotation && vr_key_ring_due(issuer->ring, issuer->rotation_ms, vr_wall_ms()))
        begin_rotation(&(Rotation){.op = op, .is_scheduled = true});
}

bool vr_issuer_load(VrOperator *op, const VrIdTokenSettings *settings, GError **error)
{
    json_auto_t *stored = vr_store_load(op->store, STORED_KIND, error);
    if (!stored)
        return false;
    op->issuer = g_new(VrIssuer, 1);
    *op->issuer = (VrIssuer){.url = g_strdup(settings->issuer ?: op->link_url ?: "http://localhost"),
                             .lifetime_ms = settings->lifetime_ms ?: DEFAULT_LIFETIME_MS,
                             .rotation_ms = settings->rotation_ms ?: DEFAULT_ROTATION_MS,
                             .ring = vr_key_ring_from_json(json_array_get(stored, 0))};
    if (settings->issuer || op->public_url)
        ring_of(op);
    tick(op);
    return true;
}

static void stop(VrOperator *op)
{
    if (op->issuer && op->issuer->rotation)
        op->issuer->rotation->op = NULL;
}

static void close_issuer(VrOperator *op)
{
    if (!op->issuer)
        return;
    g_array_unref(op->issuer->ring);
    g_free(op->issuer->url);
    g_free(op->issuer);
}

const VrReconciler vr_issuer_reconciler = {.tick = tick, .stop = stop, .close = close_issuer};

static bool handle_configuration(VrCall *call, GError **error)
{
    const char *url = call->op->issuer->url;
    json_auto_t *claims = vr_json_from_strv((const char *[]){
        "iss", "sub", "aud", "exp", "iat", "nbf", "jti", "team", "team_uid", "kind", "protected", "pipeline",
        "ref", "ref_type", "commit", "repository", "run_id", "run_number", NULL});
    json_auto_t *document = json_pack(
        "{ss ss+ s[s] s[s] s[s] s[s] sO}", "issuer", url, "jwks_uri", url, KEYS_PATH,
        "response_types_supported", "id_token", "subject_types_supported", "public", "scopes_supported",
        "openid", "id_token_signing_alg_values_supported", VR_JWT_ALGORITHM, "claims_supported", claims);
    vr_call_reply(call, 200, document);
    return true;
}

static bool handle_key_set(VrCall *call, GError **error)
{
    const GArray *ring = ring_of(call->op);
    json_t *keys = json_array();
    for (guint i = 0; i < ring->len; i++)
        json_array_append_new(keys, vr_jwk_public(g_array_index(ring, VrSigningKey, i).jwk));
    json_auto_t *document = json_pack("{so}", "keys", keys);
    vr_call_reply(call, 200, document);
    return true;
}

static bool handle_keys(VrCall *call, GError **error)
{
    reply_with_keys(call);
    return true;
}

static void on_abandoned(void *data)
{
    Rotation *rotation = data;
    rotation->call = NULL;
}

static bool handle_rotate(VrCall *call, GError **error)
{
    json_auto_t *body = vr_call_json(call, error);
    int revokes = false;
    if (!body)
        return false;
    if (json_unpack(body, "{s?b !}", "revoke", &revokes) < 0)
        return vr_fail(error, VR_ERROR_INVALID, "the only field is \"revoke\", which is true or false");
    if (call->op->issuer->rotation)
        return vr_fail(error, VR_ERROR_CONFLICT, "a key is being made already; try again");
    if (!revokes && call->op->issuer->ring->len >= MAX_KEYS)
        return vr_fail(error, VR_ERROR_CONFLICT,
                       "%d keys are published, which is the limit; wait a day, or revoke the old ones",
                       MAX_KEYS);
    vr_call_park(call, on_abandoned, NULL,
                 begin_rotation(&(Rotation){.op = call->op, .call = call, .revokes = revokes}));
    return true;
}

const VrRoute vr_issuer_routes[] = {
    {"GET",
     "/.well-known/openid-configuration",
     VR_ROUTE_ANYONE,
     handle_configuration,
     {"getIssuer", "OpenID Connect discovery, for builds' ID tokens", .answer = "object"}},
    {"GET",
     "/.well-known/jwks.json",
     VR_ROUTE_ANYONE,
     handle_key_set,
     {"getIssuerKeySet", "The public keys that verify builds' ID tokens", .answer = "object"}},
    {"GET",
     "/api/v1/id-token-keys",
     VR_ROLE_SERVER_ADMIN,
     handle_keys,
     {"listIdTokenKeys", "List the keys of builds' ID tokens", .answer = "IdTokenKeyList"}},
    {"POST",
     "/api/v1/id-token-keys/rotate",
     VR_ROLE_SERVER_ADMIN,
     handle_rotate,
     {"rotateIdTokenKey", "Sign with a new key from now on", .answer = "IdTokenKeyList",
      .body = "IdTokenRotation"}},
    {0},
};
