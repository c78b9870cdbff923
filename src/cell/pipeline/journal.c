/* An entry is {"message", "asked"?, "kept"?}. The interpreter gets no message before its entry is on disk, so
 * all that it has ever asked for, a replay asks for again. */
#include "journal.h"
#include "interpreter.h"
#include "interpreter_slots.h"
#include "task.h"
#include "varroa/base/clock.h"
#include "varroa/base/fault_point.h"
#include "varroa/base/text.h"

#define MAX_BYTES ((size_t)256 << 20)

typedef struct {
    json_t *message;
    int64_t checkpoint;
    bool ends_step_request;
} Unsent;

struct VrJournal {
    VrPipeline *pipeline;
    GQueue unsent;
    size_t bytes;
    int64_t heard, heard_before;
    int64_t to_repeat; /* of those, how many an interpreter that follows a rest has yet to say again */
    int64_t told, sealed, delivered; /* entries */
    bool replaying, resting;

    /* Until it is replayed. */
    json_t *entries;
    int64_t next_page;
    VrFetch *fetch;
    VrTimer *retry;
    unsigned failures;
    void (*ready)(VrPipeline *pipeline, const json_t *first);
    json_t *answers; /* the entries whose requests have not come again yet, by id */
    char *abort_reason;
};

static void unsent_free(void *data)
{
    json_decref(((Unsent *)data)->message);
    g_free(data);
}

void vr_journal_free(VrJournal *journal)
{
    if (!journal)
        return;
    g_queue_clear_full(&journal->unsent, unsent_free);
    vr_fetch_cancel(journal->fetch);
    vr_timer_free(journal->retry);
    json_decref(journal->entries);
    json_decref(journal->answers);
    g_free(journal->abort_reason);
    g_free(journal);
}

static void on_fetched(void *data, const VrResponse *response)
{
    VrJournal *journal = data;
    g_autoptr(GError) error = NULL;
    json_auto_t *reply = vr_api_json(response, &error);
    journal->fetch = NULL;
    if (response->status == 404 || response->status == 500) {
        vr_cell_pipeline_interrupt(journal->pipeline, error->message);
        return;
    }
    json_array_extend(journal->entries, json_object_get(reply, "items"));
    journal->next_page = reply ? vr_json_int(reply, "next") : journal->next_page;
    journal->bytes += reply && !journal->pipeline->has_begun ? response->body->len : 0;
    vr_timer_start(journal->retry, reply ? 0 : vr_backoff_ms(journal->failures++, 100, 2 * VR_SECOND));
}

static bool has_all_entries(const VrJournal *journal)
{
    if (journal->pipeline->has_begun)
        return (int64_t)json_array_size(journal->entries) >= journal->delivered;
    return journal->next_page >= journal->pipeline->assignment->resume.pages;
}

static void fetch_pages(void *data)
{
    VrJournal *journal = data;
    VrPipeline *pipeline = journal->pipeline;
    if (has_all_entries(journal)) {
        journal->ready(pipeline, json_array_get(journal->entries, 0));
        return;
    }
    g_autofree char *start = vr_uplink_path(pipeline->uplink, "journal");
    g_autofree char *path = g_strdup_printf("%s&at=%" G_GINT64_FORMAT, start, journal->next_page);
    VrFetchSpec spec = vr_api_spec(pipeline->cell->api, "GET", path);
    spec.on_done = on_fetched;
    spec.data = journal;
    journal->fetch = vr_fetch_start(pipeline->cell->api->http, &spec);
}

VrJournal *vr_journal_new(VrPipeline *pipeline, void (*ready)(VrPipeline *pipeline, const json_t *first))
{
    VrJournal *journal = g_new(VrJournal, 1);
    *journal = (VrJournal){.pipeline = pipeline,
                           .heard_before = vr_json_int(pipeline->assignment->resume.state, "heard"),
                           .entries = json_array(),
                           .retry = vr_timer_new(pipeline->cell->loop, fetch_pages, journal),
                           .ready = ready,
                           .answers = json_object()};
    journal->replaying = journal->heard_before > 0;
    vr_slot_use(pipeline);
    return journal;
}

void vr_journal_load(VrJournal *journal)
{
    journal->next_page = 0;
    vr_timer_start(journal->retry, 0);
}

void vr_journal_tell(VrJournal *journal, json_t *message, const VrTask *task, json_t *kept)
{
    json_object_set_new(message, "now", json_integer(vr_wall_ms()));
    json_t *entry =
        json_pack("{sO ss* sO*}", "message", message, "asked", task ? task->digest : NULL, "kept", kept);
    journal->bytes += json_dumpb(entry, NULL, 0, JSON_COMPACT);
    Unsent unsent = {message, vr_uplink_mark(journal->pipeline->uplink, entry), task && task->asking};
    g_queue_push_tail(&journal->unsent, g_memdup2(&unsent, sizeof unsent));
    journal->told++;
}

void vr_journal_seal(VrJournal *journal)
{
    while (journal->sealed < journal->told)
        vr_uplink_fault_point(journal->pipeline->uplink, "unstored", ++journal->sealed);
}

static bool has_stored_entry(VrJournal *journal)
{
    const Unsent *next = g_queue_peek_head(&journal->unsent);
    return next && vr_uplink_has_stored(journal->pipeline->uplink, next->checkpoint);
}

static void deliver_next(VrJournal *journal)
{
    VrPipeline *pipeline = journal->pipeline;
    if (vr_uplink_fault_point(pipeline->uplink, "stored", journal->delivered + 1))
        return;
    Unsent *next = g_queue_pop_head(&journal->unsent);
    /* Not earlier, or a crash could lose a person's answer. */
    if (next->ends_step_request)
        vr_task_drop_step_request(pipeline, vr_json_text(next->message, "id"));
    vr_interpreter_send(pipeline->interpreter, next->message);
    unsent_free(next);
    vr_uplink_fault_point(pipeline->uplink, "delivered", ++journal->delivered);
    if (vr_fault_point("rest %s %" G_GINT64_FORMAT, vr_assignment_job(pipeline->assignment),
                       journal->delivered))
        vr_journal_rest(journal);
}

void vr_journal_deliver(VrJournal *journal)
{
    VrPipeline *pipeline = journal->pipeline;
    if (journal->bytes > MAX_BYTES) {
        vr_cell_pipeline_fail(pipeline, "its steps have returned more than the limit of 256 MiB in all");
        return;
    }
    if (has_stored_entry(journal))
        vr_slot_use(pipeline);
    while (pipeline->interpreter && !journal->resting && has_stored_entry(journal))
        deliver_next(journal);
}

bool vr_journal_rest(VrJournal *journal)
{
    if (!journal->pipeline->interpreter || journal->resting)
        return false;
    json_auto_t *message = json_pack("{ss}", "op", "sync");
    vr_interpreter_send(journal->pipeline->interpreter, message);
    journal->resting = true;
    return true;
}

bool vr_journal_is_resting(const VrJournal *journal)
{
    return journal->resting;
}

bool vr_journal_absorb(VrJournal *journal, const json_t *message)
{
    if (journal->to_repeat > 0) {
        journal->to_repeat--;
        return true;
    }
    if (!journal->resting || !vr_str_equal(vr_json_str(message, "op"), "synced"))
        return false;
    journal->resting = false;
    journal->to_repeat = journal->heard;
    g_clear_pointer(&journal->pipeline->interpreter, vr_interpreter_free);
    vr_slot_release(journal->pipeline);
    vr_journal_deliver(journal);
    return true;
}

bool vr_journal_is_settled(const VrJournal *journal)
{
    return !journal->replaying && journal->unsent.length == 0;
}

void vr_journal_repeat(VrJournal *journal)
{
    for (int64_t i = 0; i < journal->delivered; i++)
        vr_interpreter_send(journal->pipeline->interpreter,
                            json_object_get(json_array_get(journal->entries, (size_t)i), "message"));
    json_array_clear(journal->entries);
    vr_journal_deliver(journal);
}

const char *vr_journal_replay(VrJournal *journal)
{
    size_t index;
    json_t *entry;
    json_array_foreach (journal->entries, index, entry) {
        const json_t *message = json_object_get(entry, "message");
        if (vr_json_str(message, "id"))
            json_object_set(journal->answers, vr_json_str(message, "id"), entry);
        if (vr_str_equal(vr_json_str(message, "op"), "abort"))
            vr_str_set(&journal->abort_reason, vr_json_text(message, "reason"));
        vr_interpreter_send(journal->pipeline->interpreter, message);
    }
    journal->told = journal->sealed = journal->delivered = (int64_t)index;
    json_array_clear(journal->entries);
    vr_slot_use(journal->pipeline);
    return journal->abort_reason;
}

bool vr_journal_hear(VrJournal *journal)
{
    return ++journal->heard > journal->heard_before;
}

int64_t vr_journal_heard(const VrJournal *journal)
{
    return MAX(journal->heard, journal->heard_before);
}

json_t *vr_journal_recall(VrJournal *journal, const VrTask *task, bool *diverged)
{
    json_t *entry = json_incref(json_object_get(journal->answers, task->id));
    json_object_del(journal->answers, task->id);
    *diverged = entry && !vr_str_equal(task->digest, vr_json_str(entry, "asked"));
    return entry;
}

bool vr_journal_catch_up(VrJournal *journal)
{
    if (!journal->replaying || journal->heard < journal->heard_before)
        return false;
    journal->replaying = false;
    return true;
}

bool vr_journal_is_replaying(const VrJournal *journal)
{
    return journal->replaying;
}
