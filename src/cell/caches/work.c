#include "work.h"

#include <inttypes.h>
#include <string.h>

#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"
#include "varroa/base/text.h"
#include "varroa/model/quantity.h"
#include "varroa/model/run.h"

#define MAX_KNOWN 64

#define AT(member) offsetof(VrCacheState, member)

const VrMember vr_cache_state_members[] = {
    {"key", VR_MEMBER_STRING, AT(key)},
    {"version", VR_MEMBER_STRING, AT(version)},
    {"identity", VR_MEMBER_STRING, AT(identity)},
    {"damaged", VR_MEMBER_STRING, AT(damaged)},
    {"cutoff", VR_MEMBER_STRING, AT(cutoff)},
    {"strict", VR_MEMBER_COUNT, AT(strict)},
    {"directories", VR_MEMBER_COUNT, AT(directories)},
    {"exact", VR_MEMBER_FLAG, AT(is_exact)},
    {"spare", VR_MEMBER_FLAG, AT(has_spare)},
    {0},
};

static void post_question(VrCacheWork *work);

static void on_timer(void *data)
{
    VrCacheWork *work = data;
    if (work->question)
        post_question(work);
    else
        work->next(work);
}

/* A pod's helper, which moves its files, shares only the workspace with the build. */
static VrMachine *machine_for(const VrCacheSpec *spec)
{
    const VrNodeHandle *node_handle = spec->node_handle;
    g_autofree char *root = g_strconcat(node_handle->root, "/", NULL);
    if (spec->is_inside_workspace || g_str_has_prefix(spec->directory, root))
        return vr_node_handle_files_machine(node_handle);
    return spec->container ?: vr_node_handle_machine(node_handle);
}

VrCacheWork *vr_cache_work_new(const VrCacheSpec *spec, VrCacheStep first, VrCacheCallback callback,
                               void *data)
{
    VrCell *cell = spec->node_handle->cell;
    g_autofree char *try = vr_random_word(8);
    VrCacheWork *work = g_new(VrCacheWork, 1);
    *work =
        (VrCacheWork){.cell = cell,
                      .node_handle = spec->node_handle,
                      .uplink = spec->uplink,
                      .log = spec->log,
                      .machine = machine_for(spec),
                      .word = g_strconcat(spec->node_handle->id, "-", spec->word, ".", try, NULL),
                      /* The whole team can list these. */
                      .path = vr_build_log_scrub(spec->log, spec->path),
                      .name = spec->name ? vr_build_log_scrub(spec->log, spec->name) : NULL,
                      .default_branch = g_strdup(spec->default_branch),
                      .directory = g_strdup(spec->directory),
                      .key_directory = g_strdup(spec->key_directory),
                      .is_inside_workspace = spec->is_inside_workspace,
                      .is_workspace_kept = spec->is_workspace_kept,
                      .key_files = json_incref(spec->key_files),
                      .filter = vr_cache_filter_new(spec->includes, spec->excludes, spec->default_excludes),
                      .callback = callback,
                      .notes = json_array(),
                      .data = data,
                      .began = vr_monotonic_ms(),
                      .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                      .next = first,
                      .timer = vr_timer_new(cell->loop, on_timer, work)};
    vr_timer_start(work->timer, 0);
    return work;
}

static void clear_answer(VrCacheWork *work)
{
    g_free(work->answer.fault);
    vr_cache_listing_free(work->answer.listing);
    work->answer = (VrCacheAnswer){0};
}

void vr_cache_work_free(VrCacheWork *work)
{
    if (!work)
        return;
    vr_timer_free(work->timer);
    vr_cache_key_free(work->hashing);
    vr_cache_call_cancel(work->call);
    vr_cache_transfer_free(work->transfer);
    vr_fetch_cancel(work->fetch);
    clear_answer(work);
    vr_members_clear(vr_cache_state_members, &work->state);
    vr_cache_listing_free(work->staged);
    vr_cache_listing_free(work->measured);
    vr_cache_filter_unref(work->filter);
    g_hash_table_unref(work->known);
    json_t *documents[] = {work->notes, work->key_files, work->question,
                           work->reply, work->found,     work->arriving};
    for (size_t i = 0; i < G_N_ELEMENTS(documents); i++)
        json_decref(documents[i]);
    char *texts[] = {work->word,          work->path,  work->name,   work->default_branch, work->directory,
                     work->key_directory, work->store, work->action, work->restored_key};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_free(work);
}

void vr_cache_work_note(VrCacheWork *work, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *text = g_strdup_vprintf(format, values);
    va_end(values);
    g_autofree char *name = work->name ? g_strdup_printf(" (%s)", work->name) : NULL;
    g_autofree char *line = g_strdup_printf("Cache %s%s: %s", work->path, name ?: "", text);
    g_autofree char *printable = vr_text_printable(line, -1, 2000);
    json_array_append_new(work->notes, json_string(printable));
}

json_t *vr_cache_outcome_of_loss(const char *path, const char *cause)
{
    return json_pack("{s[o]}", "notes", json_sprintf("Cache %s: passed over, since %s", path, cause));
}

char *vr_cache_work_describe(const VrCacheWork *work, int64_t files, int64_t bytes)
{
    g_autofree char *size = vr_size_text(bytes);
    return g_strdup_printf("%" PRId64 " file%s, %s, in %.2f s", files, files == 1 ? "" : "s", size,
                           (double)(vr_monotonic_ms() - work->began) / VR_SECOND);
}

void vr_cache_work_end(VrCacheWork *work, json_t *stolen_outcome)
{
    json_auto_t *outcome = stolen_outcome;
    json_object_set(outcome, "notes", work->notes);
    work->callback(work->data, NULL, outcome);
}

void vr_cache_work_open_store(VrCacheWork *work)
{
    bool sees_store = work->machine == vr_node_handle_files_machine(work->node_handle);
    g_free(work->store);
    work->store = sees_store ? vr_node_handle_store(work->node_handle, "cache", work->state.identity) : NULL;
}

void vr_cache_work_take_version(VrCacheWork *work, const json_t *reply)
{
    vr_str_set(&work->state.version, vr_json_text(reply, "id"));
    vr_str_set(&work->state.identity, vr_json_text(reply, "identity"));
    vr_cache_work_open_store(work);
}

/* --- The operator. */

char *vr_cache_work_path(const VrCacheWork *work, const char *id)
{
    g_autofree char *action = g_strconcat("caches/", id, NULL);
    return vr_uplink_path(work->uplink, action);
}

static void on_replied(void *data, const VrResponse *response)
{
    VrCacheWork *work = data;
    g_autoptr(GError) error = NULL;
    work->fetch = NULL;
    work->reply = vr_api_json(response, &error);
    int64_t pause_ms = error ? vr_cache_retry_ms(response, &work->failures) : -1;
    if (pause_ms >= 0) {
        vr_timer_start(work->timer, pause_ms);
        return;
    }
    g_clear_pointer(&work->question, json_decref);
    work->answer.fault = error ? g_strdup(error->message) : NULL;
    work->next(work);
}

static void post_question(VrCacheWork *work)
{
    g_autofree char *path = vr_uplink_path(work->uplink, work->action);
    work->fetch = vr_api_post(work->cell->api, path, work->question, on_replied, work);
}

void vr_cache_work_ask(VrCacheWork *work, const char *action, json_t *body, VrCacheStep next)
{
    clear_answer(work);
    g_clear_pointer(&work->reply, json_decref);
    vr_str_set(&work->action, action);
    work->question = body ?: json_object();
    if (!body) {
        vr_json_put_str(work->question, "path", work->path);
        vr_json_put_str(work->question, "name", work->name);
        vr_json_put(work->question, "asker", json_stringn(work->word, strcspn(work->word, ".")));
        vr_json_put_str(work->question, "key", work->state.key);
        vr_json_put_str(work->question, "defaultBranch", work->default_branch);
    }
    work->failures = 0;
    work->next = next;
    post_question(work);
}

/* --- The node. */

static void on_output(void *data, const char *bytes, size_t length)
{
    VrCacheWork *work = data;
    if (work->answer.listing)
        vr_cache_listing_add(work->answer.listing, bytes, length);
    else if (work->transfer && vr_cache_transfer_is_upload(work->transfer))
        vr_cache_call_hold(work->call, !vr_cache_transfer_give(work->transfer, bytes, length));
}

/* A line is "KIND:FINGERPRINT CUTOFF". */
static void take_known(VrCacheWork *work, const char *line)
{
    size_t length = strcspn(line, " ");
    if (g_hash_table_size(work->known) < MAX_KNOWN)
        g_hash_table_add(work->known, g_strndup(line, length));
    vr_file_time_keep_later(&work->cutoff, line + length + (line[length] != '\0'));
}

static void on_fact(void *data, const char *word, const char *text)
{
    VrCacheWork *work = data;
    VrCacheAnswer *answer = &work->answer;
    if (vr_str_equal(word, "known"))
        take_known(work, text);
    if (vr_str_equal(word, "listing") && !answer->listing)
        answer->listing = vr_cache_listing_new(work->filter, work->cutoff.text);
    answer->is_absent |= vr_str_equal(word, "absent");
    answer->has_spare |= vr_str_equal(word, "spare");
    answer->has_zstd |= vr_str_equal(word, "zstd");
    answer->was_copied |= vr_str_equal(word, "copied");
    answer->was_renamed |= vr_str_equal(word, "renamed");
    answer->was_kept |= vr_str_equal(word, "kept");
}

void vr_cache_work_pump(void *data)
{
    VrCacheWork *work = data;
    VrCacheTransfer *transfer = work->transfer;
    if (!transfer)
        return;
    const GError *error = vr_cache_transfer_error(transfer);
    if (error) {
        /* A node that has yet to make its stage would do so after that was dropped. */
        if (work->call && !vr_cache_transfer_is_upload(transfer) && !vr_cache_call_is_hungry(work->call))
            return;
        g_clear_pointer(&work->call, vr_cache_call_cancel);
        vr_str_set(&work->answer.fault, error->message);
        work->next(work);
    } else if (!work->call) {
        if (vr_cache_transfer_is_done(transfer))
            work->next(work);
    } else if (vr_cache_transfer_is_upload(transfer)) {
        vr_cache_call_hold(work->call, !vr_cache_transfer_has_room(transfer));
    } else {
        for (GBytes *bytes; vr_cache_call_is_hungry(work->call) && (bytes = vr_cache_transfer_take(transfer));
             g_bytes_unref(bytes))
            vr_cache_call_write(work->call, bytes);
    }
}

static void on_call_ended(void *data, VrNodeOperationOutcome outcome, const char *fault)
{
    VrCacheWork *work = data;
    work->call = NULL;
    if (outcome == VR_OPERATION_LOST) {
        work->callback(work->data, fault, NULL);
        return;
    }
    work->answer.fault = g_strdup(fault);
    if (work->answer.listing)
        vr_cache_listing_end(work->answer.listing);
    if (fault || !work->transfer) {
        work->next(work);
        return;
    }
    vr_cache_transfer_close(work->transfer);
    vr_cache_work_pump(work);
}

void vr_cache_work_call(VrCacheWork *work, const char *const *words, VrCacheStep next)
{
    static const VrCacheCallHandlers handlers = {on_output, on_fact, vr_cache_work_pump, on_call_ended};
    const VrCachePlace place = {.root = work->node_handle->root,
                                .run = work->node_handle->id,
                                .word = work->word,
                                .directory = work->directory,
                                .store = work->store,
                                .has_many_users = work->node_handle->cloud != NULL};
    clear_answer(work);
    work->next = next;
    work->call = vr_cache_call_start(work->machine, &place, words, &handlers, work);
}

const VrCacheListing *vr_cache_work_listing(const VrCacheWork *work)
{
    const VrCacheListing *listing = work->answer.listing;
    return !work->answer.fault && listing && !listing->is_unreliable ? listing : NULL;
}

/* --- What the node remembers. */

static char *name_knowledge(VrCacheKnowledge kind, uint64_t fingerprint)
{
    static const char *const names[] = {
        [VR_KNOWN_COPY] = "copy", [VR_KNOWN_HOLDER] = "holder", [VR_KNOWN_VOLATILE] = "volatile"};
    return g_strdup_printf("%s:%016" PRIx64, names[kind], fingerprint);
}

bool vr_cache_work_knows(const VrCacheWork *work, VrCacheKnowledge kind, uint64_t fingerprint)
{
    g_autofree char *name = name_knowledge(kind, fingerprint);
    return g_hash_table_contains(work->known, name);
}

void vr_cache_work_relearn(VrCacheWork *work, VrCacheKnowledge kind, uint64_t fingerprint, VrCacheStep next)
{
    char *name = name_knowledge(kind, fingerprint);
    g_hash_table_add(work->known, name);
    g_autofree char *line = g_strconcat(name, " ", work->cutoff.text, NULL);
    vr_cache_work_call(work, (const char *[]){"cache_learn", work->state.version, line, NULL}, next);
}

void vr_cache_work_learn(VrCacheWork *work, VrCacheKnowledge kind, uint64_t fingerprint, VrCacheStep next)
{
    if (!work->store || vr_cache_work_knows(work, kind, fingerprint))
        next(work);
    else
        vr_cache_work_relearn(work, kind, fingerprint, next);
}

/* A program that copies may round the files' times, so their shapes cannot be compared. */
void vr_cache_work_learn_spare(VrCacheWork *work, const VrCacheListing *source, VrCacheStep next)
{
    const VrCacheListing *copy = vr_cache_work_listing(work);
    if (copy && copy->files == source->files && copy->bytes == source->bytes &&
        copy->additions == source->additions)
        vr_cache_work_learn(work, VR_KNOWN_COPY, copy->original, next);
    else
        next(work);
}
