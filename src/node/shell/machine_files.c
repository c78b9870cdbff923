#include <string.h>

#include "shell.h"
#include "varroa/base/crypto.h"
#include "varroa/base/text.h"
#include "varroa/node/files.h"

#define BATCH_BYTES 30000 /* of tar's arguments, quoted; Windows allows 32,767 */

void vr_machine_append_batches(const VrMachine *machine, GString *script, const char *const *head,
                               const char *prefix, const char *const *paths)
{
    while (*paths) {
        g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
        g_strv_builder_addv(builder, (const char **)head);
        for (size_t bytes = 0; *paths && bytes < BATCH_BYTES; bytes += strlen(*paths++) + 5) {
            g_autofree char *path = g_strconcat(prefix, *paths, NULL);
            g_strv_builder_add(builder, path);
        }
        g_auto(GStrv) call = g_strv_builder_end(builder);
        machine->way->dialect->append_call(script, (const char *const *)call);
    }
}

VrNodeOperation *vr_machine_find(VrMachine *machine, const VrPlace *place, const VrSearchArea *areas,
                                 size_t count, VrFindFlags flags, VrNodeOperationSink sink,
                                 VrNodeOperationCallback callback, void *data)
{
    g_autoptr(GString) script = vr_machine_script_at(machine, place);
    for (const VrSearchArea *area = areas; area < areas + count; area++) {
        g_autofree char *depth = g_strdup_printf("%d", area->depth < 0 ? PATH_MAX : area->depth);
        machine->way->dialect->append_call(
            script, (const char *[]){"list", place->run, area->from, area->below, depth, area->name,
                                     flags & VR_FIND_WITHOUT_GIT ? ".git" : "",
                                     flags & VR_FIND_DIRECTORIES ? "directories" : "", NULL});
    }
    return vr_machine_transfer(machine, place->root, script, sink, callback, data);
}

VrNodeOperation *vr_machine_resolve(VrMachine *machine, const VrPlace *place, const char *const *paths,
                                    VrNodeOperationSink sink, VrNodeOperationCallback callback, void *data)
{
    g_autoptr(GString) script = vr_machine_script_at(machine, place);
    vr_machine_append_batches(machine, script, (const char *[]){"resolve", place->run, NULL}, "", paths);
    return vr_machine_transfer(machine, place->root, script, sink, callback, data);
}

VrNodeOperation *vr_machine_pack(VrMachine *machine, const VrPlace *place, const char *const *paths,
                                 bool follows_links, VrNodeOperationSink sink,
                                 VrNodeOperationCallback callback, void *data)
{
    g_autoptr(GString) script = vr_machine_script_at(machine, place);
    vr_machine_append_batches(
        machine, script, (const char *[]){"pack", place->run, follows_links ? "h" : "", NULL}, "./", paths);
    return vr_machine_transfer(machine, place->root, script, sink, callback, data);
}

VrNodeOperation *vr_machine_remove(VrMachine *machine, const char *root, const char *const *paths,
                                   const char *const *directories, VrNodeOperationCallback callback,
                                   void *data)
{
    g_autoptr(GString) script = g_string_new(NULL);
    vr_machine_append_batches(machine, script, (const char *[]){"remove", NULL}, "", paths);
    vr_machine_append_batches(machine, script, (const char *[]){"prune", NULL}, "", directories);
    return vr_machine_transfer(machine, root, script, NULL, callback, data);
}

VrNodeOperation *vr_machine_empty(VrMachine *machine, const char *root, const char *directory,
                                  VrNodeOperationCallback callback, void *data)
{
    g_autoptr(GString) script = g_string_new(NULL);
    machine->way->dialect->append_call(script, (const char *[]){"empty", directory, NULL});
    return vr_machine_transfer(machine, root, script, NULL, callback, data);
}

VrNodeOperation *vr_machine_list_workspaces(VrMachine *machine, const char *root,
                                            const VrWorkspaceQuery *query, VrNodeOperationSink sink,
                                            VrNodeOperationCallback callback, void *data)
{
    const VrDialect *dialect = machine->way->dialect;
    g_autoptr(GString) script = g_string_new(NULL);
    g_autofree char *days = g_strdup_printf("%u", query->unused_days);
    vr_machine_append_batches(machine, script, (const char *[]){"touch", NULL}, "./", query->used);
    if (query->stamp) {
        dialect->append_call(script, (const char *[]){"stamp", query->stamp, NULL});
        dialect->append_call(script, (const char *[]){"workspaces", days, NULL});
    }
    dialect->append_call(script, (const char *[]){"disk", NULL});
    return vr_machine_transfer(machine, root, script, sink, callback, data);
}

VrNodeOperation *vr_machine_trash(VrMachine *machine, const char *root, const char *const *paths,
                                  const char *stamp, VrNodeOperationCallback callback, void *data)
{
    g_autoptr(GString) script = g_string_new(NULL);
    for (; *paths; paths++) {
        g_autofree char *word = vr_random_word(12);
        machine->way->dialect->append_call(script, (const char *[]){"trash", *paths, word, NULL});
    }
    machine->way->dialect->append_call(script, (const char *[]){"stamp", stamp, NULL});
    return vr_machine_transfer(machine, root, script, NULL, callback, data);
}

VrNodeOperation *vr_machine_empty_trash(VrMachine *machine, const char *root,
                                        VrNodeOperationCallback callback, void *data)
{
    g_autoptr(GString) script = g_string_new(NULL);
    machine->way->dialect->append_call(script, (const char *[]){"purge", NULL});
    return vr_machine_transfer(machine, root, script, NULL, callback, data);
}
