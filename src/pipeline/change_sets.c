#include "change_sets.h"

#include <string.h>

#include "varroa/model/repository.h"

static json_t *set_from(json_t *message)
{
    static const char *const fields[] = {"url",         "ref", "changes", "otherPaths", "missingCommits",
                                         "missingPaths"};
    json_t *set = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        vr_json_put(set, fields[i], json_incref(json_object_get(message, fields[i])));
    return set;
}

static size_t count_tried(const VrFlow *flow, const json_t *commits)
{
    const json_t *history = json_object_get(flow->start, "history"), *before = NULL;
    for (size_t i = 0; i < json_array_size(history) && !before; i++) {
        const char *commit = vr_json_str(json_array_get(history, i), "commit");
        if (commit && !vr_str_equal(commit, vr_json_str(flow->start, "source.commit")))
            before = json_array_get(history, i);
    }
    if (!before || vr_str_equal(vr_json_str(before, "result"), "SUCCESS"))
        return 0;
    for (size_t i = 0; i < json_array_size(commits); i++) {
        if (vr_str_equal(vr_json_str(json_array_get(commits, i), "commit"), vr_json_str(before, "commit")))
            return json_array_size(commits) - i;
    }
    return 0;
}

void vr_changes_begin(VrFlow *flow)
{
    static const char upload[] = "a working tree has no history to compare with";
    const json_t *commits = json_object_get(flow->start, "changes");
    flow->changes = json_array();
    if (commits) {
        json_t *set = set_from(flow->start);
        vr_json_put(set, "tried", json_integer((json_int_t)count_tried(flow, commits)));
        json_array_append_new(flow->changes, set);
    } else if (vr_json_bool(flow->start, "hasSource")) {
        json_array_append_new(flow->changes,
                              json_pack("{ss ss}", "missingCommits", upload, "missingPaths", upload));
    }
}

void vr_changes_add(VrFlow *flow, json_t *answer)
{
    if (!vr_json_at(answer, "changes") || vr_repositories_find(flow->changes, answer))
        return;
    json_t *set = set_from(answer);
    vr_json_put(set, "isLibrary", json_boolean(vr_json_at(answer, "vars")));
    json_array_append_new(flow->changes, set);
}

const char *vr_changes_missing(const VrFlow *flow, const char *kind)
{
    bool has_checkout = false;
    size_t i;
    const json_t *set;
    json_array_foreach (flow->changes, i, set) {
        if (vr_json_str(set, kind))
            return vr_json_str(set, kind);
        has_checkout |= !vr_json_bool(set, "isLibrary");
    }
    return has_checkout ? NULL : "nothing has been checked out with its changelog yet";
}

/* --- currentBuild.changeSets, in the shapes that Jenkins' git plugin gives it. */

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

static VrValue entry_of(VrFlow *flow, const json_t *change, json_t *other_paths)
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
    json_auto_t *all = json_array();
    json_array_extend(all, json_object_get(change, "paths"));
    json_array_extend(all, other_paths);
    json_array_foreach (all, i, file) {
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

/* A script that looks for a path must find those of merges too, so the newest commit has them. */
static VrValue set_value(VrFlow *flow, const json_t *set)
{
    VrGroovy *groovy = flow->groovy;
    const json_t *commits = json_object_get(set, "changes");
    VrValue entries = vr_list_new(groovy);
    for (size_t i = json_array_size(commits); i-- > 0;)
        vr_list_add(
            groovy, entries,
            entry_of(flow, json_array_get(commits, i), i ? NULL : json_object_get(set, "otherPaths")));
    VrValue fields = map_of(flow, json_pack("{ss sb}", "kind", "git", "emptySet", false));
    vr_map_put(groovy, fields, "items",
               vr_try(vr_groovy_invoke(groovy, entries, &(VrInvocation){"toArray"})));
    vr_map_put(groovy, fields, "logs", entries);
    return part_new(flow, "GitChangeSetList", fields, entries);
}

static void warn_if_incomplete(VrFlow *flow, json_t *set)
{
    const char *reason = vr_json_str(set, "missingCommits") ?: vr_json_str(set, "missingPaths");
    if (!reason && !json_array_size(json_object_get(set, "changes")) &&
        json_array_size(json_object_get(set, "otherPaths")))
        reason = "files have changed without a new commit, by a merge or a force push";
    if (!reason || vr_json_bool(set, "warned"))
        return;
    vr_json_put(set, "warned", json_true());
    vr_say(flow, "currentBuild.changeSets may not hold every change: %s", reason);
}

VrValue vr_change_sets(VrFlow *flow)
{
    VrValue sets = vr_list_new(flow->groovy);
    size_t i;
    json_t *set;
    json_array_foreach (flow->changes, i, set) {
        warn_if_incomplete(flow, set);
        if (json_array_size(json_object_get(set, "changes")) > 0)
            vr_list_add(flow->groovy, sets, vr_try(set_value(flow, set)));
    }
    return sets;
}

json_t *vr_change_authors(const VrFlow *flow)
{
    json_t *addresses = json_array();
    size_t i, j;
    const json_t *set, *commit;
    json_array_foreach (flow->changes, i, set) {
        json_array_foreach (json_object_get(set, "changes"), j, commit)
            json_array_append(addresses, json_object_get(commit, "email"));
    }
    return addresses;
}
