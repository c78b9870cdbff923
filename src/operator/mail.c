/* A pipeline's mail, which the operator sends so that no cell has the SMTP login. */
#include <stdatomic.h>

#include "asks.h"
#include "varroa/base/smtp.h"
#include "varroa/store/files.h"

#define MAX_MAILS_PER_RUN 100
#define MAX_ATTACHED_BYTES (1 << 20)

typedef struct {
    VrAsk *ask; /* NULL once it is dropped */
    atomic_bool cancelled;
    json_t *server, *mail;
    GError *error;
} Delivery;

static void deliver(void *data)
{
    Delivery *delivery = data;
    vr_smtp_send(delivery->server, delivery->mail, &delivery->cancelled, &delivery->error);
}

static void on_delivered(void *data)
{
    g_autofree Delivery *delivery = data;
    if (delivery->ask)
        delivery->ask->work = NULL;
    if (delivery->ask && delivery->error)
        vr_ask_fail(delivery->ask, delivery->error->message);
    else if (delivery->ask)
        vr_ask_answer(delivery->ask, json_null());
    json_decref(delivery->server);
    json_decref(delivery->mail);
    g_clear_error(&delivery->error);
}

static void attach_log(json_t *mail, const VrRun *run)
{
    int64_t length = MIN(run->log_durable, MAX_ATTACHED_BYTES);
    g_autoptr(GBytes) log = length ? vr_store_read_file(run->op->store, VR_FILE_LOG, run->id,
                                                        run->log_durable - length, (size_t)length, NULL)
                                   : NULL;
    if (!log)
        return;
    g_autofree char *encoded = g_base64_encode(g_bytes_get_data(log, NULL), g_bytes_get_size(log));
    json_object_update_missing_new(mail, json_pack("{s[]}", "attachments"));
    json_array_append_new(json_object_get(mail, "attachments"),
                          json_pack("{ss ss}", "name", "build.log", "bytes", encoded));
}

static bool begin(VrAsk *ask, GError **error)
{
    const VrRun *run = ask->pipeline;
    int64_t count = vr_json_int(run->notes, "mails") + 1;
    if (!run->op->smtp)
        return vr_fail(error, VR_ERROR_UNAVAILABLE,
                       "no mail server is set; ask an admin to start Varroa with --smtp and --smtp-from");
    if (count > MAX_MAILS_PER_RUN)
        return vr_fail(error, VR_ERROR_FORBIDDEN, "a run sends at most %d mails", MAX_MAILS_PER_RUN);
    vr_json_put(run->notes, "mails", json_integer(count));
    Delivery *delivery = ask->work = g_new(Delivery, 1);
    *delivery =
        (Delivery){.ask = ask, .server = json_deep_copy(run->op->smtp), .mail = json_deep_copy(ask->request)};
    if (vr_json_bool(ask->request, "attachLog"))
        attach_log(delivery->mail, run);
    vr_loop_offload(run->op->loop, deliver, on_delivered, delivery);
    return true;
}

static void drop(VrAsk *ask)
{
    Delivery *delivery = g_steal_pointer(&ask->work);
    if (delivery) {
        delivery->ask = NULL;
        delivery->cancelled = true;
    }
}

const VrAskKind vr_ask_mail = {"mail", begin, drop};
