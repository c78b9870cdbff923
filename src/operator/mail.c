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
    GBytes *log;
    GError *error;
} Delivery;

static void deliver(void *data)
{
    Delivery *delivery = data;
    vr_smtp_send(delivery->server, delivery->mail, "build.log", delivery->log, &delivery->cancelled,
                 &delivery->error);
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
    g_clear_pointer(&delivery->log, g_bytes_unref);
    g_clear_error(&delivery->error);
}

static GBytes *end_of_log(const VrRun *run)
{
    int64_t length = MIN(run->log_durable, MAX_ATTACHED_BYTES);
    return length ? vr_store_read_file(run->op->store, VR_FILE_LOG, run->id, run->log_durable - length,
                                       (size_t)length, NULL)
                  : NULL;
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
    *delivery = (Delivery){.ask = ask,
                           .server = json_deep_copy(run->op->smtp),
                           .mail = json_deep_copy(ask->request),
                           .log = vr_json_bool(ask->request, "attachLog") ? end_of_log(run) : NULL};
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
