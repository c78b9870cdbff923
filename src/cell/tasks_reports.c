/* The request that reads reports. They add up over the run. */
#include "tasks_results.h"

#define MAX_LISTED_BROKEN 20

static void add_report(VrPipeline *pipeline, const json_t *report)
{
    pipeline->report = pipeline->report ?: vr_report_new(NULL, NULL, NULL);
    vr_report_add_document(pipeline->report, report);
    if (vr_json_at(report, "broken")) {
        json_t *broken = pipeline->broken_reports = pipeline->broken_reports ?: json_pack("{s[]}", "items");
        vr_json_put(broken, "total",
                    json_integer(vr_json_int(broken, "total") + vr_json_int(report, "broken.total")));
        json_array_extend(json_object_get(broken, "items"), vr_json_at(report, "broken.items"));
        while (json_array_remove(json_object_get(broken, "items"), MAX_LISTED_BROKEN) == 0)
            continue;
    }
}

void vr_task_recall_report(VrTask *task, const json_t *value)
{
    if (task->kept)
        add_report(task->pipeline, task->kept);
}

static void on_reports_read(void *data, const char *lost, VrBundle *bundle)
{
    VrTask *task = data;
    if (!vr_task_has_collected(task, lost, bundle))
        return;
    const json_t *report = bundle->report;
    if (report) {
        add_report(task->pipeline, report);
        json_t *whole = vr_report_document(task->pipeline->report);
        vr_json_put(whole, "broken", json_deep_copy(task->pipeline->broken_reports));
        vr_uplink_post(task->pipeline->uplink, "report", whole);
        task->kept = json_incref(bundle->report);
    }
    json_t *counts = vr_bundle_count(bundle);
    for (const char *const *field = (const char *[]){"passed", "failed", "skipped", NULL}; *field; field++)
        vr_json_put(counts, *field, json_integer(vr_json_int(json_object_get(report, "tests"), *field)));
    vr_json_put(counts, "findings", json_integer(vr_json_int(report, "findings.total")));
    vr_json_put(counts, "broken", json_integer(vr_json_int(report, "broken.total")));
    json_int_t others = vr_json_int(counts, "files") - bundle->reports_read - vr_json_int(counts, "broken");
    vr_json_put(counts, "others", json_integer(others));
    vr_task_answer_if_whole(task, bundle, counts);
}

void vr_task_read_reports(VrTask *task, VrMachine *machine)
{
    vr_task_collect(task, machine, VR_COLLECT_BUNDLE, true, on_reports_read);
}
