/* A shipment's orders, as calls of posix_checkout.sh and its twin. */
#include <string.h>

#include "shell.h"
#include "varroa/base/capture.h"
#include "varroa/base/crypto.h"
#include "varroa/base/text.h"
#include "varroa/node/checkout.h"

#define FORMER_NAME_LENGTH 24

typedef struct {
    VrMachine *machine;
    const VrShipment *shipment;
    GString *text;
} Script;

static void call(const Script *script, const char *const *words)
{
    script->machine->way->dialect->append_call(script->text, words);
}

static void call_for(const Script *script, const char *const *head, const GPtrArray *names)
{
    vr_machine_append_batches(script->machine, script->text, head, "", (const char *const *)names->pdata);
}

static Script begin(VrMachine *machine, const VrCheckoutSite *site, const VrShipment *shipment)
{
    const Script script = {machine, shipment, vr_machine_script_at(machine, &site->place)};
    /* Earlier releases kept the list of a directory's files under this name. */
    g_autofree char *former = vr_sha256_hex(site->place.directory ?: "");
    former[FORMER_NAME_LENGTH] = '\0';
    call(&script, VR_WORDS("co_site", site->place.run, shipment->word, site->store ?: "",
                           site->is_store_shared ? "777" : "700", site->records ?: "", former));
    return script;
}

static VrNodeOperation *run(const Script *script, const VrCheckoutSite *site, VrNodeOperationSink sink,
                            VrNodeOperationCallback callback, void *data)
{
    g_autoptr(GString) text = script->text;
    return vr_machine_transfer(script->machine, site->place.root, text, sink, callback, data);
}

static const VrPartOrders *part_at(const VrShipment *shipment, guint index)
{
    return shipment->parts->pdata[index];
}

/* With @paths, which may be NULL, the node may leave out all others. */
static void list_files(const Script *script, const GPtrArray *paths)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, paths ? "co_list_some" : "co_list",
                            part_at(script->shipment, 0)->commit ? ".git" : "", NULL);
    if (paths)
        g_strv_builder_addv(builder, (const char **)paths->pdata);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    call(script, (const char *const *)words);
}

VrNodeOperation *vr_machine_survey_site(VrMachine *machine, const VrCheckoutSite *site,
                                        const VrShipment *shipment, bool may_use_git, bool mends,
                                        VrNodeOperationSink sink, VrNodeOperationCallback callback,
                                        void *data)
{
    const Script script = begin(machine, site, shipment);
    if (mends)
        call(&script, VR_WORDS("co_mend"));
    call(&script, VR_WORDS("co_survey", may_use_git && shipment->suits_git ? "git" : ""));
    if (shipment->is_kept) {
        call(&script, VR_WORDS("co_recall_parts"));
        for (guint i = 0; i < shipment->parts->len; i++) {
            const VrPartOrders *part = part_at(shipment, i);
            call(&script, VR_WORDS("co_recall", part->directory, part->key, part->commit ?: ""));
        }
        list_files(&script, NULL);
    }
    return run(&script, site, sink, callback, data);
}

static void receive(const Script *script)
{
    g_autofree char *size = g_strdup_printf("%" G_GINT64_FORMAT, vr_parcel_size(script->shipment->parcel));
    call(script, VR_WORDS("co_receive", size));
}

static void shelve(const Script *script)
{
    const GPtrArray *arriving = script->shipment->arriving;
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (guint i = 0; i < arriving->len; i++) {
        g_autofree char *directory = g_path_get_dirname(arriving->pdata[i]);
        g_autofree char *next = i + 1 < arriving->len ? g_path_get_dirname(arriving->pdata[i + 1]) : NULL;
        g_ptr_array_add(names, arriving->pdata[i]);
        if (vr_str_equal(directory, next))
            continue;
        call_for(script, VR_WORDS("co_shelve", directory), names);
        g_ptr_array_set_size(names, 0);
    }
}

static void enter(const Script *script, const VrPartOrders *part)
{
    call(script, VR_WORDS("co_part", part->directory, part->key));
}

static void write_part(const Script *script, const VrPartOrders *part)
{
    enter(script, part);
    call_for(script, VR_WORDS("co_erase"), part->removed);
    call_for(script, VR_WORDS("co_prune"), part->pruned);
    for (guint i = 0; i < part->copied->len; i += 2)
        call(script, VR_WORDS("co_copy", part->copied->pdata[i], part->copied->pdata[i + 1]));
    call_for(script, VR_WORDS("co_unpack", part->keeps_times ? "" : "m"), part->pieces);
    if (!part->commit)
        return;
    call(script, VR_WORDS("co_furnish", script->shipment->uses_git ? "git" : ""));
    call_for(script, VR_WORDS("co_link"), part->linked);
    if (script->shipment->uses_git)
        call(script, VR_WORDS("co_read_tree", part->commit, part->rewrites ? "rewrite" : ""));
}

static void install_indexes(const Script *script)
{
    for (guint i = 0; i < script->shipment->parts->len; i++) {
        enter(script, part_at(script->shipment, i));
        call(script, VR_WORDS("co_index", part_at(script->shipment, i)->commit ?: ""));
    }
}

VrNodeOperation *vr_machine_deliver(VrMachine *machine, const VrCheckoutSite *site,
                                    const VrShipment *shipment, VrNodeOperationSink sink,
                                    VrNodeOperationCallback callback, void *data)
{
    const Script script = begin(machine, site, shipment);
    if (!shipment->is_kept)
        call(&script, VR_WORDS("co_clear"));
    receive(&script);
    shelve(&script);
    call_for(&script, VR_WORDS("co_drop"), shipment->dropped);
    for (guint i = 0; i < shipment->gone->len; i++) {
        enter(&script, shipment->gone->pdata[i]);
        call(&script, VR_WORDS("co_discard"));
    }
    for (guint i = 0; i < shipment->parts->len; i++)
        write_part(&script, part_at(shipment, i));
    if (!shipment->uses_git && !shipment->needs_index && shipment->is_kept)
        install_indexes(&script);
    call(&script, VR_WORDS("co_settle"));
    if (shipment->needs_index)
        list_files(&script, shipment->written);
    VrNodeOperation *operation = run(&script, site, sink, callback, data);
    vr_operation_send(operation, shipment->parcel);
    return operation;
}

VrNodeOperation *vr_machine_deliver_index(VrMachine *machine, const VrCheckoutSite *site,
                                          const VrShipment *shipment, VrNodeOperationCallback callback,
                                          void *data)
{
    const Script script = begin(machine, site, shipment);
    receive(&script);
    install_indexes(&script);
    call(&script, VR_WORDS("co_end", shipment->has_coarse_times ? "wait" : ""));
    VrNodeOperation *operation = run(&script, site, NULL, callback, data);
    vr_operation_send(operation, shipment->parcel);
    return operation;
}
