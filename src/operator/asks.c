#include "asks.h"

#include "cells.h"
#include "credentials.h"
#include "registry.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"
#include "varroa/pipeline/protocol.h"

#define MAX_ASKS (2 * VR_PIPELINE_MAX_PENDING) /* nodes and locks are held after their answer */

static void publish(const VrAsk *ask, json_t *answer)
{
    const VrRun *pipeline = ask->pipeline;
    g_autofree char *key = g_strconcat(vr_run_attempt_id(pipeline), "/", ask->id, NULL);
    vr_feed_source_set(vr_cell_state(pipeline->op, pipeline->node->cell)->feed, "answer/", key, answer);
}

static json_t *text_answer(const char *key, const char *text)
{
    json_t *answer = json_object();
    vr_json_put_str(answer, key, text);
    return answer;
}

void vr_ask_answer(VrAsk *ask, json_t *value)
{
    ask->answered = true;
    publish(ask, json_pack("{so}", "value", value));
}

void vr_ask_fail(VrAsk *ask, const char *message)
{
    ask->answered = true;
    publish(ask, text_answer("error", message));
}

void vr_ask_note_wait(VrAsk *ask)
{
    g_auto(VrWaitReason) reason = ask->kind->explain(ask, true);
    g_autofree char *note = g_strconcat("Waiting: ", reason.message,
                                        reason.next_step ? ". Next step: " : NULL, reason.next_step, NULL);
    publish(ask, text_answer("note", note));
}

static const json_t *team_of(const VrAsk *ask)
{
    return vr_registry_get(ask->pipeline->op, &vr_kind_team, NULL, ask->pipeline->demand.team);
}

static bool reveal_credential(VrAsk *ask, GError **error)
{
    json_t *found =
        vr_credentials_reveal(ask->pipeline->op, team_of(ask), vr_json_text(ask->request, "name"), error);
    if (found)
        vr_ask_answer(ask, found);
    return found != NULL;
}

/* Answers with what a run's entry has for a checkout. */
static bool permit_checkout(VrAsk *ask, GError **error)
{
    json_auto_t *wish =
        json_pack("{s[{sO* sO*}] sO*}", "repositories", "url", vr_json_at(ask->request, "repository.url"),
                  "ref", vr_json_at(ask->request, "repository.ref"), "repoCredential",
                  vr_json_at(ask->request, "repository.credential"));
    json_auto_t *checked = vr_run_request_pick(wish, error);
    json_t *found = checked ? vr_credentials_find(ask->pipeline->op, team_of(ask), checked, error) : NULL;
    if (!found)
        return false;
    json_object_set(found, "repositories", json_object_get(checked, "repositories"));
    vr_ask_answer(ask, found);
    return true;
}

static const VrAskKind *kind_for(const char *op)
{
    static const VrAskKind credential = {"credential", reveal_credential},
                           checkout = {"checkout", permit_checkout};
    static const VrAskKind *const kinds[] = {&vr_ask_node, &vr_ask_input, &vr_ask_lock, &vr_ask_milestone,
                                             &vr_ask_mail, &credential,   &checkout};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (vr_str_equal(kinds[i]->op, op))
            return kinds[i];
    }
    return NULL;
}

/* Only the operator's own end frees an ask that was not dropped. */
static void ask_free(void *data)
{
    g_autofree VrAsk *ask = data;
    g_clear_pointer(&ask->part, vr_run_free);
    if (ask->work)
        ask->kind->drop(ask);
    json_decref(ask->request);
    g_free(ask->id);
}

void vr_asks_open(VrRun *pipeline)
{
    pipeline->asks = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, ask_free);
    pipeline->notes = json_object();
}

bool vr_asks_add(VrRun *pipeline, json_t *request, GError **error)
{
    const char *id = vr_json_text(request, "id");
    const VrAskKind *kind = kind_for(vr_json_str(request, "op"));
    if (!kind || !*id || strlen(id) > VR_PIPELINE_MAX_ID)
        return vr_fail_field(error, "op", "is no ask that this operator knows; upgrade it before its cells");
    if (g_hash_table_contains(pipeline->asks, id))
        return true;
    VrAsk *ask = g_new(VrAsk, 1);
    *ask = (VrAsk){pipeline, kind, g_strdup(id), json_incref(request)};
    g_hash_table_insert(pipeline->asks, ask->id, ask);
    g_autoptr(GError) fault = NULL;
    if (g_hash_table_size(pipeline->asks) > MAX_ASKS)
        vr_ask_fail(ask, "the pipeline holds or waits for too many nodes and locks at once");
    else if (!kind->begin(ask, &fault))
        vr_ask_fail(ask, fault->message);
    return true;
}

static void give_up(VrAsk *ask)
{
    if (ask->kind->drop)
        ask->kind->drop(ask);
    publish(ask, NULL);
}

void vr_asks_drop(VrRun *pipeline, const char *id)
{
    VrAsk *ask = g_hash_table_lookup(pipeline->asks, id);
    if (ask)
        give_up(ask);
    g_hash_table_remove(pipeline->asks, id);
}

void vr_asks_close(VrRun *pipeline)
{
    VrAsk *ask;
    vr_table_foreach (pipeline->asks, ask)
        give_up(ask);
    g_clear_pointer(&pipeline->asks, g_hash_table_unref);
}
