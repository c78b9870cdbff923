#include "change_sets.h"

#include <string.h>

#include "varroa/model/repository.h"

static json_t *set_from(json_t *message)
{
    static const char *const fields[] = {"url",  "ref",   "changes",   "otherPaths",     "submodules",
                                         "head", "files", "hasNoBase", "missingCommits", "missingPaths"};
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
                              json_pack("{ss ss sb s{ss ss}}", "missingCommits", upload, "missingPaths",
                                        upload, "hasNoBase", true, "head", "commit",
                                        vr_json_text(flow->start, "uploadHead.commit"), "message",
                                        "The working tree"));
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

void vr_changes_scan(VrFlow *flow, const char *text)
{
    flow->may_read_paths |=
        g_regex_match_simple("[aA]ffected(Files|Paths)|\\.paths\\b|getPaths", text, G_REGEX_RAW, 0);
}

/* Not earlier, so that no stage is skipped for it, and the reason tells that nothing else was wrong. */
void vr_changes_conclude(VrFlow *flow)
{
    if (!flow->missed_paths || vr_flow_result_so_far(flow) != VR_RESULT_SUCCESS)
        return;
    const char *reason = vr_keep(flow, VR_PIPELINE_MISSED_PATHS "%s", flow->missed_paths);
    vr_say(flow, "The build is unstable, since %s. Check that it built all that it should have.", reason);
    vr_flow_mark_result(flow, VR_RESULT_UNSTABLE, VR_RESULT_UNSET, reason);
}

/* --- currentBuild.changeSets, in the shapes that Jenkins' git plugin gives it. */

/* An object whose @fields need not be JSON. With @items it is also a collection of those. */
typedef struct {
    const char *text;
    VrValue fields, items;
    /* For a commit, whose paths are made when they are first read. The newest has those of its @set too. */
    const json_t *commit;
    json_t *set;
} Part;

static VrValue add_paths(VrFlow *flow, Part *entry);

static VrValue part_get(VrGroovy *groovy, void *self, const char *property)
{
    Part *part = self;
    if (part->commit && property &&
        g_strv_contains((const char *[]){"affectedFiles", "affectedPaths", "paths", NULL}, property))
        vr_try(add_paths(vr_groovy_data(groovy), part));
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

static VrValue part_new(VrFlow *flow, const Part *model)
{
    static const VrObjectClass class = {"ChangeLog", .get = part_get, .call = part_call, .text = part_text,
                                        .items = part_items},
                               commit_class = {"GitChangeSet", .get = part_get, .call = part_call,
                                               .text = part_text, .items = part_items};
    Part *part = vr_groovy_alloc(flow->groovy, sizeof *part);
    *part = *model;
    part->text = vr_keep(flow, "%s", model->text);
    return vr_object_new(flow->groovy, part->commit ? &commit_class : &class, part);
}

static VrValue map_of(VrFlow *flow, json_t *stolen)
{
    json_auto_t *fields = stolen;
    return vr_value_from_json(flow->groovy, fields);
}

static void add_file(VrFlow *flow, const Part *entry, const char *path, const char *type)
{
    VrGroovy *groovy = flow->groovy;
    VrValue fields = map_of(flow, json_pack("{ss}", "path", path));
    vr_map_put(groovy, fields, "editType", vr_record_new(flow, type, json_pack("{ss}", "name", type)));
    vr_list_add(groovy, vr_map_get(entry->fields, "affectedFiles"),
                part_new(flow, &(Part){path, fields, VR_NULL}));
    vr_list_add(groovy, vr_map_get(entry->fields, "affectedPaths"), vr_value_string(groovy, path));
}

static void add_files(VrFlow *flow, const Part *entry, const json_t *files)
{
    size_t i;
    const json_t *file;
    json_array_foreach (files, i, file) {
        if (json_is_string(file))
            add_file(flow, entry, json_string_value(file), "add");
        else
            add_file(flow, entry, vr_json_text(file, "path"), vr_json_text(file, "editType"));
    }
}

/* With no base, every file counts as new. Only the run's own source has not listed them yet. */
static VrValue complete_paths(VrFlow *flow, json_t *set)
{
    if (!vr_json_bool(set, "hasNoBase")) {
        flow->missed_paths = flow->missed_paths ?: vr_json_str(set, "missingPaths");
        return VR_NULL;
    }
    if (!json_object_get(set, "files")) {
        json_auto_t *files = NULL;
        vr_try(vr_flow_request(flow, "files", json_object(), &files));
        json_object_set(set, "files", files);
    }
    if (!json_is_array(json_object_get(set, "files")))
        flow->missed_paths = vr_keep(flow, "%s, and the files pass the limit of %d, or %zu MiB of names",
                                     vr_json_text(set, "missingPaths"), VR_PIPELINE_MAX_LISTED_FILES,
                                     VR_PIPELINE_MAX_LISTED_BYTES >> 20);
    return VR_NULL;
}

static VrValue add_paths(VrFlow *flow, Part *entry)
{
    VrGroovy *groovy = flow->groovy;
    if (entry->set)
        vr_try(complete_paths(flow, entry->set));
    if (vr_map_has(entry->fields, "paths"))
        return VR_NULL;
    VrValue files = vr_list_new(groovy);
    vr_map_put(groovy, entry->fields, "affectedFiles", files);
    vr_map_put(groovy, entry->fields, "paths", files);
    vr_map_put(groovy, entry->fields, "affectedPaths", vr_list_new(groovy));
    add_files(flow, entry, json_object_get(entry->commit, "paths"));
    add_files(flow, entry, json_object_get(entry->set, "otherPaths"));
    add_files(flow, entry, json_object_get(entry->set, "files"));
    return VR_NULL;
}

static VrValue entry_of(VrFlow *flow, const json_t *change, json_t *set)
{
    const char *commit = vr_json_text(change, "commit"), *message = vr_json_text(change, "message");
    const char *author = vr_json_text(change, "author");
    VrValue fields = map_of(
        flow, json_pack("{ss ss ss% ss+ ss ss sI}", "commitId", commit, "id", commit, "msg", message,
                        strcspn(message, "\n"), "comment", message, "\n", "authorName", author, "authorEmail",
                        vr_json_text(change, "email"), "timestamp", (json_int_t)vr_json_int(change, "time")));
    vr_map_put(
        flow->groovy, fields, "author",
        vr_record_new(flow, author,
                      json_pack("{ss ss ss}", "id", author, "fullName", author, "displayName", author)));
    return part_new(flow, &(Part){commit, fields, VR_NULL, change, set});
}

/* Scripts choose what to build by these paths, so the commit that is built stands in where none is listed. */
static VrValue entries_of(VrFlow *flow, json_t *set)
{
    const json_t *commits = json_object_get(set, "changes"), *head = json_object_get(set, "head");
    VrValue entries = vr_list_new(flow->groovy);
    for (size_t i = json_array_size(commits); i-- > 0;)
        vr_list_add(flow->groovy, entries, entry_of(flow, json_array_get(commits, i), i ? NULL : set));
    if (head && flow->may_read_paths)
        vr_list_add(flow->groovy, entries, entry_of(flow, head, set));
    return entries;
}

static VrValue set_of(VrFlow *flow, VrValue entries)
{
    VrGroovy *groovy = flow->groovy;
    VrValue fields = map_of(flow, json_pack("{ss sb}", "kind", "git", "emptySet", false));
    vr_map_put(groovy, fields, "items",
               vr_try(vr_groovy_invoke(groovy, entries, &(VrInvocation){"toArray"})));
    vr_map_put(groovy, fields, "logs", entries);
    return part_new(flow, &(Part){"GitChangeSetList", fields, entries});
}

static void warn_if_incomplete(VrFlow *flow, json_t *set)
{
    const char *reason = vr_json_str(set, "missingCommits");
    if (!reason || vr_json_bool(set, "warned"))
        return;
    vr_json_put(set, "warned", json_true());
    vr_say(flow, "currentBuild.changeSets may not hold every commit: %s", reason);
}

VrValue vr_change_sets(VrFlow *flow)
{
    VrValue sets = vr_list_new(flow->groovy);
    size_t i;
    json_t *set;
    json_array_foreach (flow->changes, i, set) {
        warn_if_incomplete(flow, set);
        VrValue entries = entries_of(flow, set);
        if (vr_list_size(entries) > 0)
            vr_list_add(flow->groovy, sets, vr_try(set_of(flow, entries)));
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
