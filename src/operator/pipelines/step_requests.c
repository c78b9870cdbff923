#include "step_requests.h"

#include "operator/fleet/cells.h"
#include "operator/runs/credentials.h"
#include "operator/api/events.h"
#include "forks.h"
#include "pipelines.h"
#include "places.h"
#include "operator/core/registry.h"
#include "operator/jobs/triggers.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"
#include "varroa/protocol/interpreter.h"
#include "varroa/store/records.h"

#define RECORD_PREFIX "ask "
#define MAX_ASKS (2 * VR_PIPELINE_MAX_PENDING) /* nodes and locks are held after their answer */

void vr_ask_tell(const VrAsk *ask, json_t *news)
{
    const VrRun *pipeline = ask->pipeline;
    vr_events_touch_run(pipeline);
    g_autofree char *key = g_strconcat(vr_run_attempt_id(pipeline), "/", ask->id, NULL);
    vr_feed_source_set(vr_cell_state(pipeline->op, pipeline->node->cell)->feed, "answer/", key, news);
}

static json_t *text_answer(const char *key, const char *text)
{
    json_t *answer = json_object();
    vr_json_put_str(answer, key, text);
    return answer;
}

static void store(const VrAsk *ask, const json_t *record)
{
    g_autofree char *key = g_strconcat(RECORD_PREFIX, ask->id, NULL);
    vr_records_put(ask->pipeline->op->store, ask->pipeline->id, key, record);
}

void vr_ask_save(const VrAsk *ask)
{
    store(ask, ask->record);
}

void vr_asks_save_notes(const VrRun *pipeline)
{
    vr_records_put(pipeline->op->store, pipeline->id, "notes", pipeline->notes);
}

static void settle(VrAsk *ask, json_t *answer)
{
    ask->answered = true;
    json_object_set(ask->record, "answer", answer);
    vr_ask_save(ask);
    vr_ask_tell(ask, answer);
}

void vr_ask_answer(VrAsk *ask, json_t *value)
{
    settle(ask, json_pack("{so}", "value", value));
}

void vr_ask_fail(VrAsk *ask, const char *message)
{
    settle(ask, text_answer("error", message));
}

VrWaitReason vr_ask_explain(const VrAsk *ask, bool advise)
{
    if (ask->put_off)
        return vr_place_explain(ask);
    return ask->kind->explain ? ask->kind->explain(ask, advise) : (VrWaitReason){0};
}

void vr_ask_note_wait(VrAsk *ask)
{
    g_auto(VrWaitReason) reason = vr_ask_explain(ask, true);
    g_autofree char *note = g_strconcat("Waiting: ", reason.message,
                                        reason.next_step ? ". Next step: " : NULL, reason.next_step, NULL);
    vr_ask_tell(ask, text_answer("note", note));
}

static const json_t *team_of(const VrAsk *ask)
{
    return vr_registry_get(ask->pipeline->op, &vr_kind_team, NULL, ask->pipeline->demand.team);
}

static bool reveal_credential(VrAsk *ask, GError **error)
{
    json_t *found =
        vr_credentials_reveal(ask->pipeline->op, team_of(ask), vr_json_text(ask->request, "name"), error);
    if (!found)
        return false;
    /* A file may be large, and its binding has the same bytes. */
    if (vr_json_bool(ask->request, "fileOnce") && vr_json_at(found, "values.file"))
        vr_json_put_str(found, "values.file", "");
    vr_ask_answer(ask, found);
    return true;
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
    static const VrAskKind *const kinds[] = {&vr_ask_node, &vr_ask_input, &vr_ask_lock,    &vr_ask_milestone,
                                             &vr_ask_mail, &vr_ask_build, &vr_ask_library, &vr_ask_properties,
                                             &credential,  &checkout};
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
    json_decref(ask->record);
    g_free(ask->id);
}

void vr_asks_open(VrRun *pipeline)
{
    pipeline->asks = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, ask_free);
    pipeline->notes = json_object();
}

static VrAsk *ask_new(VrRun *pipeline, json_t *record)
{
    json_t *request = json_object_get(record, "request");
    VrAsk *ask = g_new(VrAsk, 1);
    *ask = (VrAsk){pipeline, kind_for(vr_json_str(request, "op")), g_strdup(vr_json_text(request, "id")),
                   request, record};
    g_hash_table_insert(pipeline->asks, ask->id, ask);
    return ask;
}

void vr_ask_begin(VrAsk *ask)
{
    g_autoptr(GError) fault = NULL;
    vr_ask_save(ask);
    if (g_hash_table_size(ask->pipeline->asks) > MAX_ASKS)
        vr_ask_fail(ask, "the pipeline holds or waits for too many nodes and locks at once");
    else if (!vr_place_admit(ask))
        vr_ask_note_wait(ask);
    else if (!vr_fork_check_ask(ask, &fault) || !ask->kind->begin(ask, &fault))
        vr_ask_fail(ask, fault->message);
    vr_asks_save_notes(ask->pipeline);
}

void vr_asks_load(VrRun *pipeline, json_t *records, GPtrArray *loaded)
{
    const char *key;
    json_t *record;
    json_object_update(pipeline->notes, json_object_get(records, "notes"));
    json_object_foreach (records, key, record) {
        if (g_str_has_prefix(key, RECORD_PREFIX))
            g_ptr_array_add(loaded, ask_new(pipeline, json_incref(record)));
    }
}

/* Those with answers first, so that a lock's holder comes before all who want it. */
static int compare_turns(const void *a, const void *b)
{
    const json_t *first = (*(VrAsk *const *)a)->record, *second = (*(VrAsk *const *)b)->record;
    int64_t gap = vr_json_int(first, "time") - vr_json_int(second, "time");
    return !vr_json_at(first, "answer") - !vr_json_at(second, "answer") ?: (gap > 0) - (gap < 0);
}

void vr_asks_resume(GPtrArray *loaded)
{
    g_ptr_array_sort(loaded, compare_turns);
    for (guint i = 0; i < loaded->len; i++) {
        VrAsk *ask = loaded->pdata[i];
        json_t *answer = json_object_get(ask->record, "answer");
        ask->answered = answer != NULL;
        if (answer)
            vr_ask_tell(ask, json_incref(answer));
        if (answer && ask->kind->hold)
            ask->kind->hold(ask);
        else if (!answer && json_object_get(ask->record, "part"))
            vr_part_restore(ask, json_object_get(ask->record, "part"));
        else if (!answer && !vr_json_bool(ask->record, "served"))
            vr_ask_begin(ask);
    }
}

bool vr_asks_add(VrRun *pipeline, json_t *request, GError **error)
{
    const char *id = vr_json_text(request, "id");
    const VrAskKind *kind = kind_for(vr_json_str(request, "op"));
    if (!kind || !*id || strlen(id) > VR_PIPELINE_MAX_ID)
        return vr_fail_field(error, "op", "is no ask that this operator knows; upgrade it before its cells");
    if (!g_hash_table_contains(pipeline->asks, id))
        vr_ask_begin(ask_new(
            pipeline, json_pack("{sO sI}", "request", request, "time", (json_int_t)g_get_real_time())));
    return true;
}

static void give_up(VrAsk *ask)
{
    vr_place_forget(ask);
    if (ask->kind->drop)
        ask->kind->drop(ask);
    store(ask, NULL);
    vr_ask_tell(ask, NULL);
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
