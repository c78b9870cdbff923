#include "varroa/kube/client.h"

#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"
#include "varroa/base/text.h"
#include "varroa/base/upgrade.h"
#include "varroa/client/api.h"

#define CALL_MS (45 * VR_SECOND) /* longer than the API waits for admission webhooks */
#define STREAM_MS (11 * VR_MINUTE)
#define MAX_RETRIES 10
#define LONGEST_PAUSE_MS (30 * VR_SECOND)
#define PAGE_ITEMS 500
#define MAX_ITEMS 20000

typedef struct {
    VrKube *kube;
    atomic_bool cancelled;
    VrKubeconfig config;
    VrKubeAccess access;
    GError *error;
} Search;

struct VrKube {
    VrLoop *loop;
    VrHttpClient *http;
    VrKubeconfig config;
    VrKubeAccess access;
    int64_t good_until;
    Search *search;
    GHashTable *calls;
};

struct VrKubeCall {
    VrKube *kube;
    const char *method;
    char *path;
    GBytes *body;
    bool is_exec;
    json_t *list; /* the pages so far */
    json_t *lines;
    GString *partial;
    VrTimer *arrived;

    bool awaits_access;
    char *access_fault;
    unsigned retries;
    bool signed_in_again;
    VrTimer *next;
    VrFetch *fetch;
    VrUpgrade *upgrade;
    VrKubeCallback callback;
    void *data;
};

static void call_free(void *data)
{
    VrKubeCall *call = data;
    vr_fetch_cancel(call->fetch);
    vr_upgrade_cancel(call->upgrade);
    vr_timer_free(call->next);
    g_clear_pointer(&call->body, g_bytes_unref);
    json_decref(call->list);
    g_string_free(call->partial, TRUE);
    g_free(call->access_fault);
    g_free(call->path);
    g_free(call);
}

void vr_kube_cancel(VrKubeCall *call)
{
    if (call)
        g_hash_table_remove(call->kube->calls, call);
}

static void finish(VrKubeCall *call, VrKubeReply reply)
{
    VrKubeCallback callback = call->callback;
    void *data = call->data;
    g_autofree char *fault = reply.fault ? vr_text_printable(reply.fault, -1, 700) : NULL;
    json_incref(reply.body); /* it may be the call's own list */
    reply.fault = fault;
    vr_kube_cancel(call);
    if (callback)
        callback(data, &reply);
    vr_stream_free(reply.stream);
    json_decref(reply.body);
}

static VrKubeconfig copy_config(const VrKubeconfig *config)
{
    return (VrKubeconfig){g_strdup(config->text), g_strdup(config->path), g_strdup(config->context)};
}

static void clear_config(VrKubeconfig *config)
{
    vr_secret_free((char *)config->text);
    g_free((char *)config->path);
    g_free((char *)config->context);
}

static void search(void *data)
{
    Search *found = data;
    vr_kube_access_find(&found->config, &found->cancelled, &found->access, &found->error);
}

static void wake_calls(VrKube *kube, const char *access_fault)
{
    VrKubeCall *call;
    vr_table_foreach (kube->calls, call) {
        if (!call->awaits_access)
            continue;
        call->awaits_access = false;
        call->access_fault = g_strdup(access_fault);
        vr_timer_start(call->next, 0);
    }
}

static void on_searched(void *data)
{
    g_autofree Search *found = data;
    if (!found->cancelled) {
        VrKube *kube = found->kube;
        VrKubeAccess earlier = kube->access;
        kube->search = NULL;
        kube->access = found->access;
        kube->good_until = vr_monotonic_ms() + found->access.lifetime_ms;
        found->access = earlier;
        wake_calls(kube, found->error ? found->error->message : NULL);
    }
    vr_kube_access_clear(&found->access);
    clear_config(&found->config);
    g_clear_error(&found->error);
}

static void abandon_search(VrKube *kube)
{
    if (kube->search)
        kube->search->cancelled = true;
    kube->search = NULL;
}

/* Whether the call is to be sent again, which has then been arranged. */
static bool will_repeat(VrKubeCall *call, unsigned status, int64_t retry_after_ms)
{
    if (status == 401 && !call->signed_in_again) {
        call->signed_in_again = true;
        call->kube->good_until = 0;
        vr_timer_start(call->next, 0);
    } else if ((status == 429 || (status >= 500 && retry_after_ms > 0)) && call->retries < MAX_RETRIES) {
        int64_t pause_ms = vr_backoff_ms(call->retries++, 250, LONGEST_PAUSE_MS);
        vr_timer_start(call->next, MIN(retry_after_ms ?: pause_ms, LONGEST_PAUSE_MS));
    } else if (status == 410 && vr_json_at(call->list, "metadata.continue") &&
               call->retries++ < MAX_RETRIES) {
        json_object_clear(call->list); /* its pages have expired */
        vr_timer_start(call->next, 0);
    }
    return vr_timer_pending(call->next);
}

static void take_page(VrKubeCall *call, json_t *page)
{
    if (!json_object_get(call->list, "items"))
        json_object_set_new(call->list, "items", json_array());
    json_array_extend(json_object_get(call->list, "items"), json_object_get(page, "items"));
    vr_json_put(call->list, "metadata", json_incref(json_object_get(page, "metadata")));
    if (!*vr_json_text(page, "metadata.continue"))
        finish(call, (VrKubeReply){.status = 200, .body = call->list});
    else if (json_array_size(json_object_get(call->list, "items")) < MAX_ITEMS)
        vr_timer_start(call->next, 0);
    else /* whoever got a part of it would take the rest for deleted */
        finish(call, (VrKubeReply){
                         .fault = "the list has more than the limit of " G_STRINGIFY(MAX_ITEMS) " objects"});
}

static void on_answer(void *data, const VrResponse *response)
{
    VrKubeCall *call = data;
    json_auto_t *body = json_loadb((const char *)response->body->data, response->body->len, 0, NULL);
    g_autofree char *unexplained = g_strdup_printf("the Kubernetes API answered %u", response->status);
    bool good = response->status / 100 == 2 && (body || call->lines);
    call->fetch = NULL;
    if (response->error)
        finish(call, (VrKubeReply){.fault = response->error->message});
    else if (will_repeat(call, response->status, response->retry_after_ms))
        return;
    else if (good && call->list)
        take_page(call, body);
    else
        finish(call, (VrKubeReply){response->status, good ? NULL : vr_json_str(body, "message") ?: unexplained, body, NULL, (const char *)response->body->data});
}

static void on_upgraded(void *data, VrUpgradeResult *result)
{
    VrKubeCall *call = data;
    g_autofree char *protocol = result->head ? vr_head_value(result->head, "Sec-WebSocket-Protocol") : NULL;
    g_autofree char *refusal = g_strdup_printf(
        "the Kubernetes API answered %u to an exec%s", result->status,
        result->status == 403 ? ", which is forbidden without get and create on pods/exec" : "");
    bool agreed = vr_str_equal(protocol, "v5.channel.k8s.io") || vr_str_equal(protocol, "v4.channel.k8s.io");
    call->upgrade = NULL;
    if (result->stream && agreed)
        finish(call, (VrKubeReply){.status = result->status, .stream = g_steal_pointer(&result->stream)});
    else if (!will_repeat(call, result->status, 0))
        finish(call, (VrKubeReply){.status = result->status,
                                   .fault = result->error ? result->error->message : refusal});
}

static void send_upgrade(VrKubeCall *call)
{
    guchar nonce[16];
    vr_random_bytes(nonce, sizeof nonce);
    g_autofree char *key = g_base64_encode(nonce, sizeof nonce);
    GString *headers = g_string_new("Sec-WebSocket-Version: 13\r\nUser-Agent: varroa/" VR_VERSION "\r\n"
                                    "Sec-WebSocket-Protocol: v5.channel.k8s.io, v4.channel.k8s.io\r\n");
    vr_head_append(headers, "Sec-WebSocket-Key", key);
    vr_head_append(headers, "Authorization", call->kube->access.authorization);
    call->upgrade = vr_upgrade_start(call->kube->http, call->kube->access.endpoint, call->path, headers->str,
                                     on_upgraded, call);
    vr_secret_free(g_string_free(headers, FALSE));
}

static bool on_lines(void *data, const char *bytes, size_t length)
{
    VrKubeCall *call = data;
    vr_timer_start(call->arrived, 0);
    return vr_api_split_lines(call->partial, bytes, length, call->lines);
}

static void send_request(VrKubeCall *call)
{
    g_autoptr(GString) path = g_string_new(call->path);
    if (call->list) {
        g_string_append_printf(path, "&limit=%d&continue=", PAGE_ITEMS);
        g_string_append_uri_escaped(path, vr_json_text(call->list, "metadata.continue"), NULL, FALSE);
    }
    call->fetch =
        vr_fetch_start(call->kube->http, &(VrFetchSpec){.endpoint = call->kube->access.endpoint,
                                                        .method = call->method,
                                                        .path = path->str,
                                                        .authorization = call->kube->access.authorization,
                                                        .content_type = vr_str_equal(call->method, "PATCH")
                                                                            ? "application/merge-patch+json"
                                                                            : "application/json",
                                                        .body = call->body,
                                                        .timeout_ms = call->lines ? STREAM_MS : CALL_MS,
                                                        .on_data = call->lines ? on_lines : NULL,
                                                        .on_done = on_answer,
                                                        .data = call});
}

static void advance(void *data)
{
    VrKubeCall *call = data;
    VrKube *kube = call->kube;
    if (call->access_fault) {
        finish(call, (VrKubeReply){.fault = call->access_fault});
    } else if (kube->access.endpoint && vr_monotonic_ms() < kube->good_until) {
        (call->is_exec ? send_upgrade : send_request)(call);
    } else {
        call->awaits_access = true;
        if (kube->search)
            return;
        kube->search = g_new(Search, 1);
        *kube->search = (Search){.kube = kube, .config = copy_config(&kube->config)};
        vr_loop_offload(kube->loop, search, on_searched, kube->search);
    }
}

VrKubeCall *vr_kube_call(VrKube *kube, const char *method, char *path, json_t *body, VrKubeCallback callback,
                         void *data)
{
    VrKubeCall *call = g_new(VrKubeCall, 1);
    *call = (VrKubeCall){.kube = kube,
                         .method = method,
                         .path = path,
                         .body = body ? vr_json_line(body) : NULL,
                         .partial = g_string_new(NULL),
                         .next = vr_timer_new(kube->loop, advance, call),
                         .callback = callback,
                         .data = data};
    json_decref(body);
    g_hash_table_add(kube->calls, call);
    vr_timer_start(call->next, 0);
    return call;
}

VrKubeCall *vr_kube_list(VrKube *kube, char *path, VrKubeCallback callback, void *data)
{
    VrKubeCall *call = vr_kube_call(kube, "GET", path, NULL, callback, data);
    call->list = json_object();
    return call;
}

VrKubeCall *vr_kube_stream(VrKube *kube, char *path, json_t *lines, VrTimer *arrived, VrKubeCallback callback,
                           void *data)
{
    VrKubeCall *call = vr_kube_call(kube, "GET", path, NULL, callback, data);
    call->lines = lines;
    call->arrived = arrived;
    return call;
}

VrKubeCall *vr_kube_exec(VrKube *kube, char *path, VrKubeCallback callback, void *data)
{
    VrKubeCall *call = vr_kube_call(kube, "GET", path, NULL, callback, data);
    call->is_exec = true;
    return call;
}

VrKube *vr_kube_new(VrLoop *loop)
{
    VrKube *kube = g_new(VrKube, 1);
    *kube = (VrKube){.loop = loop,
                     .http = vr_http_client_new(loop),
                     .calls = g_hash_table_new_full(NULL, NULL, call_free, NULL)};
    return kube;
}

void vr_kube_configure(VrKube *kube, const VrKubeconfig *config)
{
    abandon_search(kube);
    vr_kube_access_clear(&kube->access);
    clear_config(&kube->config);
    kube->config = copy_config(config);
    wake_calls(kube, NULL);
}

void vr_kube_free(VrKube *kube)
{
    vr_kube_configure(kube, &(VrKubeconfig){0});
    g_hash_table_unref(kube->calls);
    vr_http_client_free(kube->http);
    g_free(kube);
}

VrLoop *vr_kube_loop(const VrKube *kube)
{
    return kube->loop;
}
