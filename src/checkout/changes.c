#include <string.h>

#include "checkout_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define MAX_COMMITS "100"
#define MAX_PATHS 5000 /* in all of them */

static const struct {
    const char *name;
    size_t limit; /* of one line; 0 if it keeps its lines */
} fields[] = {{"commit", 64}, {"time", 20}, {"author", 200}, {"email", 200}, {"message"}};

typedef struct {
    json_t *changes;
    size_t field;          /* that the next record is; past the last, a file or the next commit */
    const char *edit_type; /* of the path that comes next */
    unsigned paths;
} Reading;

static void take_field(Reading *reading, json_t *change, const char *record)
{
    const char *name = fields[reading->field].name;
    size_t limit = fields[reading->field++].limit;
    g_autofree char *text = limit ? vr_text_printable(record, -1, limit) : g_strdup(record);
    if (vr_str_equal(name, "time"))
        vr_json_put(change, name,
                    json_integer(CLAMP(g_ascii_strtoll(text, NULL, 10), 0, UINT32_MAX) * VR_SECOND));
    else
        vr_json_put_str(change, name, g_strchomp(text));
}

/* Each commit is its fields, and then a letter and a path for each file. */
static bool take_record(void *data, const char *record, GError **error)
{
    Reading *reading = data;
    json_t *change = json_array_get(reading->changes, json_array_size(reading->changes) - 1);
    const char *word = record + (*record == '\n');
    if (reading->field < G_N_ELEMENTS(fields)) {
        take_field(reading, change, record);
    } else if (reading->edit_type) {
        json_auto_t *path = json_pack("{ss}", "editType", g_steal_pointer(&reading->edit_type));
        vr_json_put_str(path, "path", record);
        if (reading->paths++ < MAX_PATHS && strlen(record) <= 1024)
            json_array_append(json_object_get(change, "paths"), path);
    } else if (strlen(word) == 1) {
        reading->edit_type = *word == 'A' ? "add" : *word == 'D' ? "delete" : "edit";
    } else if (*word) {
        change = json_pack("{s[]}", "paths");
        json_array_append_new(reading->changes, change);
        reading->field = 0;
        take_field(reading, change, word);
    }
    return true;
}

json_t *vr_changes_between(VrJob *job, const char *git_dir, const char *since, const char *commit)
{
    g_autofree char *range = g_strconcat(since, "..", commit, NULL);
    json_auto_t *changes = json_array();
    VrGit log = {VR_WORDS("log", "-z", "-n", MAX_COMMITS, "--name-status", "--no-renames",
                          "--format=%H%x00%at%x00%an%x00%ae%x00%<(4000,trunc)%B", range, "--"),
                 .git_dir = git_dir, .on_record = take_record,
                 .data = &(Reading){changes, G_N_ELEMENTS(fields)}};
    if (vr_git_ref_is_hex(since) && vr_git(job, &log, NULL))
        return json_incref(changes);
    vr_job_note(job, "No changes are listed, since the repository no longer has the last build's commit %s",
                since);
    return json_array();
}
