/* The webhook role owns /hooks/. No kind of object asks for deliveries, so it accepts none. */
#include "varroa/client/feed.h"
#include "varroa/role.h"

typedef struct {
    VrApi *api;
    VrFeed *feed;
} Webhook;

static void handle(void *data, VrRequest *request)
{
    vr_request_reply_text(request, 404, "No hook is configured at this address");
}

static void *webhook_create(const VrRoleSetup *setup, GError **error)
{
    static const VrFeedHandlers handlers = {0};
    json_auto_t *hello = json_object();
    Webhook *webhook = g_new(Webhook, 1);
    webhook->api = vr_api_new(setup->loop, setup->operator_endpoint, setup->token);
    webhook->feed = vr_feed_new(webhook->api, "webhook", hello, NULL, &handlers, webhook);
    vr_http_server_mount(setup->server, "/hooks/", setup->loop, handle, webhook);
    return webhook;
}

static void webhook_free(void *data)
{
    Webhook *webhook = data;
    vr_feed_free(webhook->feed);
    vr_api_free(webhook->api);
    g_free(webhook);
}

static bool webhook_is_ready(void *data)
{
    const Webhook *webhook = data;
    return vr_feed_is_ready(webhook->feed);
}

const VrRole vr_role_webhook = {"webhook", true, webhook_create, webhook_free, webhook_is_ready};
