#include "delivery.h"

#include <unistd.h>

#include "cell/source/source.h"
#include "varroa/base/file.h"
#include "varroa/base/workers.h"
#include "varroa/node/checkout.h"

#define MAX_REPORT_BYTES (INT64_C(1) << 30)

/* What a node refuses is tried again, each time with less trust in what it has. */
typedef enum {
    TRY_PLAIN,
    TRY_MENDED, /* another build may have dropped a file from the store, or locked a directory */
    TRY_AFRESH, /* without its git, or anything in its store */
} Try;

/* While it is_working, the worker's thread has the fields below the blank line. */
struct VrSourceDelivery {
    VrLoop *loop;
    VrMachine *machine;
    VrDeliveryCallback callback;
    void *data;
    char *team, *root, *run, *directory, *store, *records;
    VrCheckoutSite site;
    VrSnapshot *snapshot;
    Try try;
    VrNodeOperation *operation;
    bool is_working;

    atomic_bool cancelled;
    char *team_directory, *scratch;
    VrShipment *shipment;
    bool has_delivered;
    int report;
    int64_t report_bytes;
    GError *error;
};

static void free_shipment(void *shipment)
{
    vr_shipment_free(shipment);
}

static void drop_shipment(VrSourceDelivery *delivery)
{
    if (delivery->shipment)
        vr_loop_offload(delivery->loop, free_shipment, NULL, g_steal_pointer(&delivery->shipment));
}

static void delivery_free(VrSourceDelivery *delivery)
{
    vr_operation_cancel(delivery->operation);
    drop_shipment(delivery);
    vr_snapshot_release(delivery->loop, delivery->snapshot);
    vr_fd_close(delivery->report);
    g_clear_error(&delivery->error);
    char *texts[] = {delivery->team,           delivery->root,   delivery->run,
                     delivery->directory,      delivery->store,  delivery->records,
                     delivery->team_directory, delivery->scratch};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_free(delivery);
}

void vr_delivery_cancel(VrSourceDelivery *delivery)
{
    if (delivery && delivery->is_working)
        delivery->cancelled = true;
    else if (delivery)
        delivery_free(delivery);
}

static void end(VrSourceDelivery *delivery, const VrNodeOperationResult *result)
{
    VrDeliveryCallback callback = delivery->callback;
    void *data = delivery->data;
    g_autoptr(GError) error = g_steal_pointer(&delivery->error);
    delivery_free(delivery);
    callback(data, error ? NULL : result, error);
}

static bool take_report(void *data, const char *bytes, size_t length)
{
    VrSourceDelivery *delivery = data;
    delivery->report_bytes += (int64_t)length;
    if (delivery->report_bytes > MAX_REPORT_BYTES)
        return vr_fail(&delivery->error, VR_ERROR_TOO_LARGE,
                       "the list of the directory's files is longer than the limit of 1 GiB; empty it first");
    if (delivery->report < 0 && (delivery->report = vr_file_scratch(delivery->scratch, &delivery->error)) < 0)
        return false;
    return vr_write_all(delivery->report, bytes, length) ||
           vr_fail_errno(&delivery->error, "the cell cannot write to its data directory");
}

static void expect_report(VrSourceDelivery *delivery)
{
    vr_fd_close(g_steal_fd(&delivery->report));
    delivery->report_bytes = 0;
}

static void survey(VrSourceDelivery *delivery);

/* False if the delivery has ended, or has begun again. */
static bool goes_on(VrSourceDelivery *delivery, const VrNodeOperationResult *result)
{
    delivery->operation = NULL;
    if (result->outcome == VR_OPERATION_DONE)
        return true;
    if (result->outcome == VR_OPERATION_REFUSED && !delivery->error && delivery->try++ < TRY_AFRESH)
        survey(delivery);
    else
        end(delivery, result);
    return false;
}

static void work(void *data)
{
    VrSourceDelivery *delivery = data;
    const VrCheckout checkout = {.team_directory = delivery->team_directory,
                                 .scratch_directory = delivery->scratch,
                                 .cancelled = &delivery->cancelled};
    if (delivery->has_delivered)
        vr_shipment_index(delivery->shipment, delivery->report, &delivery->error);
    else
        vr_shipment_plan(&checkout, delivery->shipment, delivery->report, &delivery->error);
}

static void on_worked(void *data);

static void start_work(VrSourceDelivery *delivery)
{
    delivery->is_working = true;
    vr_work_submit(delivery->loop, &(VrWorkClaim){"delivery", delivery->team}, work, on_worked, delivery);
}

static void on_delivered(void *data, const VrNodeOperationResult *result)
{
    VrSourceDelivery *delivery = data;
    if (!goes_on(delivery, result))
        return;
    if (delivery->has_delivered || !delivery->shipment->needs_index) {
        end(delivery, result);
        return;
    }
    delivery->has_delivered = true;
    start_work(delivery);
}

static void on_worked(void *data)
{
    VrSourceDelivery *delivery = data;
    delivery->is_working = false;
    expect_report(delivery);
    if (delivery->cancelled)
        delivery_free(delivery);
    else if (delivery->error)
        end(delivery, NULL);
    else if (delivery->has_delivered)
        delivery->operation = vr_machine_deliver_index(delivery->machine, &delivery->site, delivery->shipment,
                                                       on_delivered, delivery);
    else
        delivery->operation = vr_machine_deliver(delivery->machine, &delivery->site, delivery->shipment,
                                                 take_report, on_delivered, delivery);
}

static void on_surveyed(void *data, const VrNodeOperationResult *result)
{
    VrSourceDelivery *delivery = data;
    if (!goes_on(delivery, result))
        return;
    delivery->shipment->uses_git = json_object_get(result->facts, "git") != NULL;
    delivery->shipment->is_windows = json_object_get(result->facts, "windows") != NULL;
    start_work(delivery);
}

static void survey(VrSourceDelivery *delivery)
{
    drop_shipment(delivery);
    expect_report(delivery);
    delivery->has_delivered = false;
    delivery->shipment = vr_shipment_new(delivery->snapshot, delivery->directory != NULL,
                                         delivery->store != NULL, delivery->try == TRY_AFRESH);
    delivery->operation = vr_machine_survey_site(delivery->machine, &delivery->site, delivery->shipment,
                                                 delivery->try != TRY_AFRESH, delivery->try != TRY_PLAIN,
                                                 take_report, on_surveyed, delivery);
}

VrSourceDelivery *vr_delivery_start(VrNodeHandle *node_handle, const char *directory, VrSnapshot *snapshot,
                                    VrDeliveryCallback callback, void *data)
{
    const VrCell *cell = node_handle->cell;
    const VrAssignment *assignment = node_handle->assignment;
    VrSourceDelivery *delivery = g_new(VrSourceDelivery, 1);
    *delivery = (VrSourceDelivery){
        .loop = cell->loop,
        .machine = vr_node_handle_files_machine(node_handle),
        .callback = callback,
        .data = data,
        .team = g_strdup(assignment->team_uid),
        .root = g_strdup(node_handle->root),
        .run = g_strdup(node_handle->id),
        .directory = g_strdup(directory),
        .store = vr_node_handle_store(node_handle, "git", vr_snapshot_family(snapshot)),
        .records = directory ? vr_node_handle_records(node_handle, directory) : NULL,
        .snapshot = vr_snapshot_ref(snapshot),
        .team_directory = g_build_filename(cell->directory, "teams", assignment->team_uid, NULL),
        .scratch = g_strdup(cell->scratch),
        .report = -1};
    delivery->site = (VrCheckoutSite){{delivery->root, delivery->run, delivery->directory},
                                      delivery->store,
                                      delivery->records,
                                      .is_store_shared = !node_handle->node};
    survey(delivery);
    return delivery;
}
