#include <openssl/pem.h>
#include <string.h>

#include "door_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"
#include "varroa/base/text.h"
#include "varroa/client/cell_address.h"
#include "varroa/role.h"

#define RUNNERS_PATH "/runners/"

const char *vr_door_cookie(const VrRequest *request)
{
    const char *cookie = vr_request_header(request, "connection-cookie") ?: "";
    size_t digits = strspn(cookie, "0123456789abcdefABCDEF");
    return digits > 0 && digits <= 128 && digits % 2 == 0 && !cookie[digits] ? cookie : NULL;
}

void vr_door_refuse(VrRequest *request, unsigned status, const char *reason)
{
    /* Jenkins' agent forgets its cookie after any response without it, and then cannot replace its own stale
     * link. */
    vr_request_add_header(request, "Connection-Cookie", vr_door_cookie(request));
    vr_request_add_header(request, "X-Varroa-Reason", reason);
    vr_request_reply_text(request, status, reason);
}

static void serve_runner(VrDoorRoute *route, VrRequest *request, const char *page)
{
    const json_t *cell = route->cell ? vr_feed_get(route->door->feed, "cell/", route->cell) : NULL;
    if (!cell)
        vr_door_refuse(request, 503,
                       "the runner is not on a cell yet; \"varroactl describe runner\" says why");
    else if (vr_str_equal(page, "/login") && !vr_json_bool(cell, "ready"))
        vr_door_refuse(request, 503, "the runner's cell is not ready");
    else if (vr_str_equal(page, "/login"))
        vr_request_reply_text(request, 200, "ok");
    else if (!vr_str_equal(page, VR_AGENT_JAR_PATH) && !vr_request_is_upgrade(request))
        vr_door_refuse(
            request, 400,
            "this is not a WebSocket upgrade; a proxy in front must pass the Upgrade and Connection headers");
    else
        vr_proxy_open(route, request);
}

static void handle(void *data, VrRequest *request)
{
    static const char *const pages[] = {"/login", "/wsagents/", VR_AGENT_JAR_PATH, NULL};
    VrDoor *door = data;
    const char *start = vr_request_path(request) + strlen(RUNNERS_PATH);
    const char *page = start + strcspn(start, "/");
    /* It takes no token, since a joining machine must check it before it sends one. */
    if (vr_request_is_read(request) && vr_str_equal(start, "ca.cer") && door->authority) {
        vr_request_reply(request, 200, "application/pkix-cert", g_bytes_ref(door->authority));
        return;
    }
    if (!vr_request_is_read(request) || !g_strv_contains(pages, page)) {
        vr_request_reply_text(request, 404, "Not found");
        return;
    }

    /* Looking up the hash takes no longer for a nearly right token. */
    char *token = g_strndup(start, (gsize)(page - start));
    g_autofree char *hash = vr_sha256_hex(token);
    vr_secret_free(token);
    VrDoorRoute *route = g_hash_table_lookup(door->routes, hash);
    if (!vr_feed_is_ready(door->feed))
        vr_door_refuse(request, 503, "the door has not yet heard from the operator");
    else if (!route)
        vr_door_refuse(request, 401, "Unauthorized");
    else
        serve_runner(route, request, page);
}

static void route_free(void *data)
{
    VrDoorRoute *route = data;
    vr_proxy_close_all(route);
    vr_secret_free(route->agent_secret);
    vr_timer_free(route->expiry);
    g_free(route->hash);
    g_free(route->node);
    g_free(route->cell);
    g_free(route);
}

static void cell_free(void *address)
{
    vr_cell_address_clear(address);
    g_free(address);
}

static void on_expiry(void *data)
{
    VrDoorRoute *route = data;
    g_hash_table_remove(route->door->routes, route->hash);
}

/* The door keeps a token's time itself, since the operator may be away when it is up. */
static void update_route(VrDoor *door, const char *hash, const json_t *entry)
{
    VrDoorRoute *route = g_hash_table_lookup(door->routes, hash);
    if (!route || !vr_str_equal(route->node, vr_json_str(entry, "node")) ||
        !vr_str_equal(route->cell, vr_json_str(entry, "cell")) ||
        route->generation != vr_json_int(entry, "generation")) {
        g_hash_table_remove(door->routes, hash);
        if (!entry)
            return;
        route = g_new(VrDoorRoute, 1);
        *route = (VrDoorRoute){.door = door,
                               .hash = g_strdup(hash),
                               .node = g_strdup(vr_json_text(entry, "node")),
                               .cell = g_strdup(vr_json_str(entry, "cell")),
                               .generation = vr_json_int(entry, "generation")};
        g_hash_table_insert(door->routes, route->hash, route);
    }
    if (vr_json_at(entry, "expires")) {
        route->expiry = route->expiry ?: vr_timer_new(door->loop, on_expiry, route);
        vr_timer_start(route->expiry, MAX(vr_time_parse(vr_json_str(entry, "expires")) - vr_wall_ms(), 0));
    }
}

static void on_change(void *data, const char *key, const json_t *after)
{
    VrDoor *door = data;
    const char *name = key + strcspn(key, "/") + (strchr(key, '/') != NULL);
    if (g_str_has_prefix(key, "route/")) {
        update_route(door, name, after);
    } else if (g_str_has_prefix(key, "cell/")) {
        g_hash_table_remove(door->cells, name);
        if (after) {
            VrCellAddress address = vr_cell_address(after, door->api->endpoint);
            g_hash_table_insert(door->cells, g_strdup(name), g_memdup2(&address, sizeof address));
        }
    }
}

static GBytes *read_authority(const char *directory)
{
    g_autofree char *path = g_build_filename(directory, "ca.crt", NULL);
    g_autofree char *pem = NULL;
    if (!g_file_get_contents(path, &pem, NULL, NULL))
        return NULL;
    g_autoptr(BIO) input = BIO_new_mem_buf(pem, -1);
    g_autoptr(X509) certificate = PEM_read_bio_X509(input, NULL, NULL, NULL);
    unsigned char *der = NULL;
    int length = certificate ? i2d_X509(certificate, &der) : 0;
    GBytes *bytes = length > 0 ? g_bytes_new(der, (gsize)length) : NULL;
    OPENSSL_free(der);
    return bytes;
}

static void *door_create(const VrRoleSetup *setup, GError **error)
{
    static const VrFeedHandlers handlers = {.changed = on_change};
    /* Beside the operator there is no outage to bridge. */
    g_autofree char *cache_path = g_build_filename(setup->data_directory, "door-cache.db", NULL);
    bool caches = !setup->operator_endpoint->abstract_socket;
    VrCache *cache = caches ? vr_cache_open(cache_path, setup->token, error) : NULL;
    if (caches && !cache)
        return NULL;

    VrDoor *door = g_new(VrDoor, 1);
    *door = (VrDoor){.loop = setup->loop,
                     .api = vr_api_new(setup->loop, setup->operator_endpoint, setup->token),
                     .routes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, route_free),
                     .cells = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, cell_free),
                     .slot_queues = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                     .authority = read_authority(setup->ca_directory)};
    json_auto_t *hello = json_pack("{ss* ss* ss*}", "url", setup->url, "fingerprint", setup->fingerprint,
                                   "keyPin", setup->key_pin);
    door->feed = vr_feed_new(door->api, "door", hello, cache, &handlers, door);
    vr_http_server_mount(setup->server, RUNNERS_PATH, setup->loop, handle, door);
    return door;
}

static void door_free(void *data)
{
    VrDoor *door = data;
    g_hash_table_unref(door->routes);
    g_hash_table_unref(door->cells);
    g_hash_table_unref(door->slot_queues);
    g_bytes_unref(door->authority);
    vr_feed_free(door->feed);
    vr_api_free(door->api);
    g_free(door);
}

static bool door_is_ready(void *data)
{
    const VrDoor *door = data;
    return vr_feed_is_ready(door->feed);
}

const VrRole vr_role_door = {"door", true, door_create, door_free, door_is_ready};
