/* A round reads the configuration, then the Secret, and writes the first of them that is amiss. Any write,
 * and any change that the watches see, leads to another round. */
#include "keeper.h"

#include "serving_secret.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/kube/client.h"
#include "varroa/model/export.h"
#include "varroa/model/names.h"

#define CONFIGURATIONS "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
#define CONFIGURATION "varroa"
#define SECRETS "/api/v1/namespaces/" VR_SYSTEM_NAMESPACE "/secrets"
#define SECRET "varroa-admission"
#define NAMED "?fieldSelector=metadata.name%3D"
/* Helm makes the configuration after the pods. */
#define USUAL_HOST "varroa-webhook." VR_SYSTEM_NAMESPACE ".svc"

struct VrKeeper {
    VrKube *kube;
    VrKubeWatch *configuration_watch, *secret_watch;
    VrTimer *next_round;
    bool in_round, has_news;
    unsigned setbacks;     /* rounds in a row that did not find all in place */
    char *fault;           /* the last one logged */
    json_t *configuration; /* as this round read it; NULL if there is none */
    atomic_bool ready;

    SSL_CTX *tls;
    GMutex lock; /* handshakes read the pair on the server's thread */
    VrKeyPair pair;
};

static void end_round(VrKeeper *keeper, const char *fault)
{
    if (fault && !vr_str_equal(fault, keeper->fault))
        vr_log("webhook", "cannot keep the admission certificate, and will try again: %s", fault);
    vr_str_set(&keeper->fault, fault);
    keeper->in_round = false;
    vr_timer_start(keeper->next_round, vr_backoff_ms(keeper->setbacks++, 20, 10 * VR_SECOND));
}

static void on_written(void *data, VrKubeReply *reply)
{
    end_round(data, reply->status == 409 ? NULL : reply->fault); /* another replica came first */
}

static GStrv hosts_of(const json_t *configuration)
{
    json_auto_t *hosts = json_pack("[s]", USUAL_HOST);
    size_t index;
    json_t *webhook;
    json_array_foreach (json_object_get(configuration, "webhooks"), index, webhook) {
        const json_t *service = vr_json_at(webhook, "clientConfig.service");
        g_autoptr(VrEndpoint) url =
            service ? NULL : vr_endpoint_new(vr_json_text(webhook, "clientConfig.url"), NULL, NULL);
        g_autofree char *host = service ? g_strdup_printf("%s.%s.svc", vr_json_text(service, "name"),
                                                          vr_json_text(service, "namespace"))
                                        : g_strdup(url ? url->host : NULL);
        if (host && !vr_json_contains(hosts, host))
            json_array_append_new(hosts, json_string(host));
    }
    return vr_json_to_strv(hosts);
}

/* Returns whether any webhook lacked it. */
static bool put_bundle(json_t *configuration, const char *bundle)
{
    bool changed = false;
    size_t index;
    json_t *webhook;
    json_array_foreach (json_object_get(configuration, "webhooks"), index, webhook) {
        changed |= !vr_str_equal(vr_json_str(webhook, "clientConfig.caBundle"), bundle);
        vr_json_put_str(webhook, "clientConfig.caBundle", bundle);
    }
    return changed;
}

static void serve_with(VrKeeper *keeper, const json_t *secret)
{
    VrKeyPair pair = vr_serving_secret_pair(secret);
    if (!keeper->pair.certificate || X509_cmp(keeper->pair.certificate, pair.certificate) != 0) {
        g_autofree char *fingerprint = vr_tls_fingerprint(pair.certificate);
        vr_log("webhook", "admission reviews are answered with the certificate %s", fingerprint);
    }
    g_mutex_lock(&keeper->lock);
    vr_key_pair_clear(&keeper->pair);
    keeper->pair = pair;
    g_mutex_unlock(&keeper->lock);
}

static void settle(VrKeeper *keeper)
{
    end_round(keeper, NULL);
    keeper->ready = true;
    keeper->setbacks = 0;
    vr_timer_start(keeper->next_round, keeper->has_news ? 0 : VR_HOUR);
}

static void on_secret(void *data, VrKubeReply *reply)
{
    VrKeeper *keeper = data;
    bool is_absent = reply->status == 404;
    if (reply->fault && !is_absent) {
        end_round(keeper, reply->fault);
        return;
    }
    json_auto_t *secret =
        is_absent ? json_pack("{ss ss s{ss s{ss}} ss}", "apiVersion", "v1", "kind", "Secret", "metadata",
                              "name", SECRET, "labels", VR_INTERNAL, "true", "type", "kubernetes.io/tls")
                  : json_incref(reply->body);
    g_auto(GStrv) hosts = hosts_of(keeper->configuration);
    if (vr_serving_secret_renew(secret, (const char *const *)hosts)) {
        vr_kube_call(keeper->kube, is_absent ? "POST" : "PUT",
                     g_strdup(is_absent ? SECRETS : SECRETS "/" SECRET), json_incref(secret), on_written,
                     keeper);
        return;
    }
    serve_with(keeper, secret);
    if (put_bundle(keeper->configuration, vr_serving_secret_bundle(secret)))
        vr_kube_call(keeper->kube, "PUT", g_strdup(CONFIGURATIONS "/" CONFIGURATION),
                     json_incref(keeper->configuration), on_written, keeper);
    else
        settle(keeper);
}

static void on_configuration(void *data, VrKubeReply *reply)
{
    VrKeeper *keeper = data;
    json_decref(keeper->configuration);
    keeper->configuration = reply->fault ? NULL : json_incref(reply->body);
    if (reply->fault && reply->status != 404)
        end_round(keeper, reply->fault);
    else
        vr_kube_call(keeper->kube, "GET", g_strdup(SECRETS "/" SECRET), NULL, on_secret, keeper);
}

static void start_round(void *data)
{
    VrKeeper *keeper = data;
    keeper->in_round = true;
    keeper->has_news = false;
    vr_kube_call(keeper->kube, "GET", g_strdup(CONFIGURATIONS "/" CONFIGURATION), NULL, on_configuration,
                 keeper);
}

/* After a setback the next round is near already, and bringing it nearer could make two writers spin. */
static void look_again(VrKeeper *keeper)
{
    keeper->has_news = true;
    if (!keeper->in_round && keeper->setbacks == 0)
        vr_timer_start(keeper->next_round, 0);
}

static void on_changed(void *data, json_t *object, bool deleted)
{
    look_again(data);
}

/* While a watch fails, each of its attempts stands in for it. */
static void on_troubled(void *data, const VrKubeReply *reply)
{
    look_again(data);
}

static int choose_certificate(SSL *connection, void *data)
{
    VrKeeper *keeper = data;
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&keeper->lock);
    return keeper->pair.certificate &&
           SSL_use_cert_and_key(connection, keeper->pair.certificate, keeper->pair.key, NULL, 1) == 1;
}

VrKeeper *vr_keeper_new(VrLoop *loop, const char *kubeconfig)
{
    static const VrKubeWatchHandlers handlers = {on_changed, on_troubled};
    VrKeeper *keeper = g_new0(VrKeeper, 1);
    g_mutex_init(&keeper->lock);
    keeper->tls = vr_tls_server_new();
    SSL_CTX_set_cert_cb(keeper->tls, choose_certificate, keeper);
    keeper->kube = vr_kube_new(loop);
    vr_kube_configure(keeper->kube, &(VrKubeconfig){.path = kubeconfig});
    keeper->next_round = vr_timer_new(loop, start_round, keeper);
    keeper->configuration_watch =
        vr_kube_watch(keeper->kube, g_strdup(CONFIGURATIONS NAMED CONFIGURATION), &handlers, keeper);
    keeper->secret_watch = vr_kube_watch(keeper->kube, g_strdup(SECRETS NAMED SECRET), &handlers, keeper);
    start_round(keeper);
    return keeper;
}

void vr_keeper_free(VrKeeper *keeper)
{
    vr_kube_watch_free(keeper->configuration_watch);
    vr_kube_watch_free(keeper->secret_watch);
    vr_kube_free(keeper->kube);
    vr_timer_free(keeper->next_round);
    json_decref(keeper->configuration);
    g_free(keeper->fault);
    SSL_CTX_free(keeper->tls);
    vr_key_pair_clear(&keeper->pair);
    g_mutex_clear(&keeper->lock);
    g_free(keeper);
}

SSL_CTX *vr_keeper_tls(const VrKeeper *keeper)
{
    return keeper->tls;
}

bool vr_keeper_is_ready(const VrKeeper *keeper)
{
    return keeper->ready;
}
