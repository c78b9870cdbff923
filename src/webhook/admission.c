#include "admission.h"

#include "keeper.h"
#include "review.h"
#include "varroa/base/address.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"

#define OPERATOR_MS (5 * VR_SECOND) /* half of the configuration's timeoutSeconds */
/* The API server drops an idle connection after 90 s. To close one first would race with its next review. */
#define PATIENCE_MS (100 * VR_SECOND)
#define UNCHECKED "Varroa's operator did not answer, so this was not checked against other objects"

struct VrAdmission {
    VrLoop *loop;
    VrApi *api;
    VrKeeper *keeper;
    VrHttpServer *server;
    GHashTable *questions;
    bool operator_is_away;
};

/* A review that waits for the operator. Freeing it answers. */
typedef struct {
    VrAdmission *admission;
    VrRequest *request;
    VrReview *review;
    VrFetch *fetch;
    bool was_answered;
} Question;

/* Takes @review. */
static void answer(VrRequest *request, VrReview *review, const char *warning)
{
    json_auto_t *body = vr_review_answer(review, warning);
    vr_request_reply_json(request, 200, body);
    vr_review_free(review);
}

static void question_free(void *data)
{
    g_autofree Question *question = data;
    vr_fetch_cancel(question->fetch);
    answer(question->request, question->review, question->was_answered ? NULL : UNCHECKED);
}

static void on_verdict(void *data, const VrResponse *response)
{
    Question *question = data;
    VrAdmission *admission = question->admission;
    g_autoptr(GError) error = NULL;
    json_auto_t *verdict = vr_api_json(response, &error);
    if (!verdict && !admission->operator_is_away)
        vr_log("webhook", "objects are reviewed without the operator: %s", error->message);
    admission->operator_is_away = !verdict;
    question->fetch = NULL;
    question->was_answered = verdict != NULL;
    if (vr_json_str(verdict, "refusal"))
        vr_fail(&question->review->refusal, VR_ERROR_INVALID, "%s", vr_json_str(verdict, "refusal"));
    g_hash_table_remove(admission->questions, question);
}

static void ask_operator(VrAdmission *admission, VrRequest *request, VrReview *review)
{
    g_autoptr(GBytes) body = vr_json_line(review->object);
    Question *question = g_new(Question, 1);
    VrFetchSpec spec = vr_api_spec(admission->api, "POST", "/api/v1/roles/webhook/reviews");
    spec.content_type = "application/json";
    spec.body = body;
    spec.timeout_ms = OPERATOR_MS;
    spec.on_done = on_verdict;
    spec.data = question;
    *question = (Question){admission, request, review, vr_fetch_start(admission->api->http, &spec), false};
    g_hash_table_add(admission->questions, question);
}

static void handle(void *data, VrRequest *request)
{
    g_autoptr(GError) error = NULL;
    VrReview *review = vr_review_new(vr_request_body(request), &error);
    if (!review)
        vr_request_reply_text(request, 400, error->message);
    else if (vr_review_needs_operator(review))
        ask_operator(data, request, review);
    else
        answer(request, review, NULL);
}

VrAdmission *vr_admission_new(const VrRoleSetup *setup, VrApi *api, GError **error)
{
    unsigned port = setup->admission_port;
    int fd = vr_listen_tcp(setup->admission_host, &port, error);
    if (fd < 0) {
        g_prefix_error(error, "--admission-listen: ");
        return NULL;
    }
    VrAdmission *admission = g_new(VrAdmission, 1);
    *admission = (VrAdmission){.loop = setup->loop,
                               .api = api,
                               .keeper = vr_keeper_new(setup->loop, setup->kubeconfig),
                               .server = vr_http_server_new(PATIENCE_MS),
                               .questions = g_hash_table_new_full(NULL, NULL, question_free, NULL)};
    vr_http_server_listen(admission->server, fd, vr_keeper_tls(admission->keeper));
    vr_http_server_mount(admission->server, "/", setup->loop, handle, admission);
    vr_http_server_start(admission->server);
    return admission;
}

void vr_admission_free(VrAdmission *admission)
{
    if (!admission)
        return;
    vr_http_server_stop(admission->server);
    vr_loop_drain(admission->loop); /* the requests that came since the loop stopped */
    g_hash_table_unref(admission->questions);
    vr_http_server_free(admission->server);
    vr_keeper_free(admission->keeper);
    g_free(admission);
}

bool vr_admission_is_ready(const VrAdmission *admission)
{
    return vr_keeper_is_ready(admission->keeper);
}
