/* A pipeline's mail, which the operator sends so that no cell has the SMTP login.
 *
 * A mail is never sent twice. The intent goes on disk just before the line that hands it to the mail server.
 * Without that record a new process begins again, and with it the mail counts as sent. */
#include "pipelines_private.h"
#include "varroa/base/smtp.h"
#include "varroa/store/files.h"

#define MAX_MAILS_PER_RUN 100
#define MAX_ATTACHED_BYTES (1 << 20)
#define INTENT_SECONDS G_GUINT64_CONSTANT(50)

typedef struct {
    VrStepRequest *step_request; /* NULL once it is dropped */
    VrLoop *loop;
    VrSmtpControl control;
    GAsyncQueue *verdict; /* gets one of the two below, for the sending thread */
    json_t *server, *mail;
    GError *error;
} Delivery;

static char commit, give_up;

static void on_intent_stored(void *data, const GError *stall)
{
    g_autoptr(GAsyncQueue) verdict = data;
    g_async_queue_push(verdict, stall ? &give_up : &commit);
}

static void store_intent(void *data)
{
    Delivery *delivery = data;
    VrStepRequest *step_request = delivery->step_request;
    if (!step_request)
        return;
    vr_json_put(step_request->record, "committed", json_true());
    vr_step_request_save(step_request);
    vr_store_after_commit(step_request->run->op->store, true, on_intent_stored,
                          g_async_queue_ref(delivery->verdict));
}

static bool may_commit(void *data)
{
    Delivery *delivery = data;
    vr_loop_post(delivery->loop, store_intent, delivery);
    return g_async_queue_timeout_pop(delivery->verdict, INTENT_SECONDS * G_USEC_PER_SEC) == &commit;
}

static void deliver(void *data)
{
    Delivery *delivery = data;
    vr_smtp_send(delivery->server, delivery->mail, &delivery->control, &delivery->error);
}

static void on_delivered(void *data)
{
    g_autofree Delivery *delivery = data;
    if (delivery->step_request)
        delivery->step_request->work = NULL;
    if (delivery->step_request && delivery->error)
        vr_step_request_fail(delivery->step_request, delivery->error->message);
    else if (delivery->step_request)
        vr_step_request_answer(delivery->step_request, json_null());
    g_async_queue_unref(delivery->verdict);
    json_decref(delivery->server);
    json_decref(delivery->mail);
    g_clear_error(&delivery->error);
}

static void attach_log(json_t *mail, GBytes *log)
{
    g_autofree char *encoded = g_base64_encode(g_bytes_get_data(log, NULL), g_bytes_get_size(log));
    json_object_update_missing_new(mail, json_pack("{s[]}", "attachments"));
    json_array_append_new(json_object_get(mail, "attachments"),
                          json_pack("{ss ss}", "name", "build.log", "bytes", encoded));
}

/* A mail whose log cannot be read goes without it. */
static void send_with(void *data, GBytes *log, const GError *unread)
{
    Delivery *delivery = data;
    if (log)
        attach_log(delivery->mail, log);
    vr_loop_offload(delivery->loop, deliver, on_delivered, delivery);
}

static bool begin(VrStepRequest *step_request, GError **error)
{
    const VrRun *run = step_request->run;
    int64_t count = run->pipeline->notes.mails + !vr_json_bool(step_request->record, "counted");
    if (vr_json_bool(step_request->record, "committed")) {
        vr_step_request_answer(step_request, json_pack("{sb}", "unconfirmed", true));
        return true;
    }
    if (!run->op->smtp)
        return vr_fail(error, VR_ERROR_UNAVAILABLE,
                       "no mail server is set; ask an admin to start Varroa with --smtp and --smtp-from");
    if (count > MAX_MAILS_PER_RUN)
        return vr_fail(error, VR_ERROR_FORBIDDEN, "a run sends at most %d mails", MAX_MAILS_PER_RUN);
    run->pipeline->notes.mails = count;
    vr_json_put(step_request->record, "counted", json_true());
    vr_step_request_save(step_request);
    Delivery *delivery = step_request->work = g_new(Delivery, 1);
    *delivery = (Delivery){.step_request = step_request,
                           .loop = run->op->loop,
                           .control = {.may_commit = may_commit, .data = delivery},
                           .verdict = g_async_queue_new(),
                           .server = json_deep_copy(run->op->smtp),
                           .mail = json_deep_copy(step_request->request)};
    int64_t length =
        vr_json_bool(step_request->request, "attachLog") ? MIN(run->log_durable, MAX_ATTACHED_BYTES) : 0;
    if (length > 0)
        vr_store_fetch_file(run->op->store, VR_FILE_LOG, run->id, run->log_durable - length, (size_t)length,
                            send_with, delivery);
    else
        send_with(delivery, NULL, NULL);
    return true;
}

static void drop(VrStepRequest *step_request)
{
    Delivery *delivery = g_steal_pointer(&step_request->work);
    if (delivery) {
        delivery->step_request = NULL;
        delivery->control.cancelled = true;
        g_async_queue_push(delivery->verdict, &give_up);
    }
}

const VrStepRequestKind vr_step_request_mail = {"mail", begin, drop};
