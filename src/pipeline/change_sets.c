/* currentBuild.changeSets, in the shapes that Jenkins' git plugin gives it. */
#include <string.h>

#include "flow.h"

/* An object whose @fields need not be JSON. With @items it is also a collection of those. */
typedef struct {
    const char *text;
    VrValue fields, items;
} Part;

static VrValue part_get(VrGroovy *groovy, void *self, const char *property)
{
    const Part *part = self;
    return property && vr_map_has(part->fields, property) ? vr_map_get(part->fields, property) : VR_MISSING;
}

static VrValue part_call(VrGroovy *groovy, void *self, const VrInvocation *call)
{
    const Part *part = self;
    VrValue field = call->count
                        ? VR_MISSING
                        : part_get(groovy, self, vr_getter_property(vr_groovy_data(groovy), call->name));
    return field.kind == VR_VALUE_MISSING && part->items.kind != VR_VALUE_NULL
               ? vr_groovy_invoke(groovy, part->items, call)
               : field;
}

static const char *part_text(VrGroovy *groovy, void *self)
{
    return ((const Part *)self)->text;
}

static VrValue part_items(VrGroovy *groovy, void *self)
{
    return ((const Part *)self)->items;
}

static VrValue part_new(VrFlow *flow, const char *text, VrValue fields, VrValue items)
{
    static const VrObjectClass class = {"ChangeLog", .get = part_get, .call = part_call, .text = part_text,
                                        .items = part_items};
    Part *part = vr_groovy_alloc(flow->groovy, sizeof *part);
    *part = (Part){vr_keep(flow, "%s", text), fields, items};
    return vr_object_new(flow->groovy, &class, part);
}

static VrValue map_of(VrFlow *flow, json_t *stolen)
{
    json_auto_t *fields = stolen;
    return vr_value_from_json(flow->groovy, fields);
}

static VrValue file_of(VrFlow *flow, const json_t *file)
{
    const char *path = vr_json_text(file, "path"), *type = vr_json_text(file, "editType");
    VrValue fields = map_of(flow, json_pack("{ss}", "path", path));
    vr_map_put(flow->groovy, fields, "editType", vr_record_new(flow, type, json_pack("{ss}", "name", type)));
    return part_new(flow, path, fields, VR_NULL);
}

static VrValue entry_of(VrFlow *flow, const json_t *change)
{
    VrGroovy *groovy = flow->groovy;
    const char *commit = vr_json_text(change, "commit"), *message = vr_json_text(change, "message");
    const char *author = vr_json_text(change, "author");
    VrValue files = vr_list_new(groovy), paths = vr_list_new(groovy);
    VrValue fields = map_of(
        flow, json_pack("{ss ss ss% ss+ ss ss sI}", "commitId", commit, "id", commit, "msg", message,
                        strcspn(message, "\n"), "comment", message, "\n", "authorName", author, "authorEmail",
                        vr_json_text(change, "email"), "timestamp", (json_int_t)vr_json_int(change, "time")));
    size_t i;
    const json_t *file;
    json_array_foreach (json_object_get(change, "paths"), i, file) {
        vr_list_add(groovy, files, file_of(flow, file));
        vr_list_add(groovy, paths, vr_value_string(groovy, vr_json_text(file, "path")));
    }
    vr_map_put(
        groovy, fields, "author",
        vr_record_new(flow, author,
                      json_pack("{ss ss ss}", "id", author, "fullName", author, "displayName", author)));
    vr_map_put(groovy, fields, "affectedFiles", files);
    vr_map_put(groovy, fields, "paths", files);
    vr_map_put(groovy, fields, "affectedPaths", paths);
    return part_new(flow, commit, fields, VR_NULL);
}

VrValue vr_change_sets(VrFlow *flow)
{
    VrGroovy *groovy = flow->groovy;
    const json_t *changes = json_object_get(flow->start, "changes");
    VrValue sets = vr_list_new(groovy), entries = vr_list_new(groovy);
    if (json_array_size(changes) == 0)
        return sets;
    for (size_t i = json_array_size(changes); i-- > 0;)
        vr_list_add(groovy, entries, entry_of(flow, json_array_get(changes, i)));
    VrValue fields = map_of(flow, json_pack("{ss sb}", "kind", "git", "emptySet", false));
    vr_map_put(groovy, fields, "items",
               vr_try(vr_groovy_invoke(groovy, entries, &(VrInvocation){"toArray"})));
    vr_map_put(groovy, fields, "logs", entries);
    vr_list_add(groovy, sets, part_new(flow, "GitChangeSetList", fields, entries));
    return sets;
}
