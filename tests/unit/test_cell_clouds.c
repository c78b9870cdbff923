/* The cell's clouds and the node handles on them, over a driver that only takes notes. */
#include "cell/attempt/attempt.h"
#include "cell/clouds/clouds_private.h"
#include "fakes/fake_cell.h"
#include "fakes/fake_clock.h"
#include "fakes/fake_link.h"
#include "support.h"
#include "varroa/base/clock.h"
#include "varroa/model/names.h"

#define HEARTBEAT_MS (15 * VR_SECOND)
#define RETIRE_MS (40 * VR_SECOND)

/* --- The driver. */

typedef struct {
    VrCloud base;
    const VrCloudOwner *owner;
    bool is_freed;
    unsigned connects, checks, sweeps, full_image_sweeps, starts, looks;

    /* Of the latest node, and the latest look at a service. */
    VrNodeOrigin origin;
    const VrContainerHandlers *node_handlers;
    VrServiceCallback service_callback;
    void *node_data, *service_data;
} Place;

static const VrCloudDriver driver;
static Place places[4];
static size_t opened;
static unsigned cancelled_looks;

static VrCloud *open_place(const VrCloudOwner *owner)
{
    places[opened] = (Place){.base = {&driver, VR_HOUR, VR_HOUR}, .owner = owner};
    return &places[opened++].base;
}

static void free_place(VrCloud *cloud)
{
    ((Place *)cloud)->is_freed = true;
}

static void do_nothing(VrCloud *cloud)
{
}

static void connect_place(VrCloud *cloud, VrEndpoint *tunnel)
{
    ((Place *)cloud)->connects++;
}

static void check(VrCloud *cloud)
{
    ((Place *)cloud)->checks++;
}

static void sweep(VrCloud *cloud)
{
    ((Place *)cloud)->sweeps++;
}

static void sweep_images(VrCloud *cloud, bool all)
{
    ((Place *)cloud)->full_image_sweeps += all;
}

static VrLink *start_node(VrCloud *cloud, VrContainerSpec *spec, VrNodeOrigin origin,
                          const VrContainerHandlers *handlers, void *data)
{
    Place *place = (Place *)cloud;
    place->starts++;
    place->origin = origin;
    place->node_handlers = handlers;
    place->node_data = data;
    return &fake_link_new()->base;
}

static void cancel_look(VrCloudCall *call)
{
    cancelled_looks++;
}

static VrCloudCall *keep_service(VrCloud *cloud, json_t *spec, VrServiceCallback callback, void *data)
{
    static VrCloudCall call = {cancel_look};
    Place *place = (Place *)cloud;
    place->looks++;
    place->service_callback = callback;
    place->service_data = data;
    return &call;
}

static const VrCloudDriver driver = {.open = open_place,
                                     .free = free_place,
                                     .configure = do_nothing,
                                     .connect = connect_place,
                                     .check = check,
                                     .start_node = start_node,
                                     .sweep = sweep,
                                     .sweep_images = sweep_images,
                                     .keep_service = keep_service,
                                     .sweep_services = do_nothing};

/* --- The cell. */

static VrCell *cell;
static VrNodeHandle *node_handle;
static VrAttemptResult ending;

static void open_cell(void)
{
    static const VrCellModule *const modules[] = {&vr_cell_runners_module, &vr_cell_clouds_module,
                                                  &vr_cell_attempts_module, NULL};
    cell = fake_cell_new(modules);
}

static void close_cell(void)
{
    vr_node_handle_free(node_handle);
    vr_attempt_result_clear(&ending);
    fake_cell_free(cell);
}

TestSuite(cell_clouds, .init = open_cell, .fini = close_cell, .timeout = 60);

static void pass(int64_t ms)
{
    fake_clock_advance(cell->loop, ms);
}

static Place *configure(const char *location, const char *revision)
{
    json_auto_t *spec = json_of("{'docker':{}}");
    VrCloudConfig *config = vr_cloud_config_new("shared", spec);
    config->location = g_strdup(location);
    config->revision = g_strdup(revision);
    vr_cloud_config_add_team(config, "team-1", LIST(VR_RESERVED_PREFIX "payments"), 1, NULL);
    vr_cell_cloud_configure(cell, "cloud-1", &driver, config);
    pass(0);
    return (Place *)vr_cell_cloud_backend(vr_cell_cloud_find(cell, "cloud-1"));
}

static void answer_check(const Place *place, const char *fault)
{
    json_auto_t *about = fault ? NULL : json_of("{'kind':'Fake'}");
    place->owner->handlers->checked(place->owner->data, about, fault);
    pass(0);
}

static Place *online_place(void)
{
    Place *place = configure("here", "1");
    answer_check(place, NULL);
    return place;
}

static void remove_cloud(void)
{
    fake_cell_feed(cell, "cloud/", "cloud-1", NULL);
}

/* Steals @found. */
static void assert_json(json_t *found, const char *expected)
{
    json_auto_t *owned = found, *wanted = json_of(expected);
    g_autofree char *text = vr_json_dump(owned, JSON_COMPACT);
    cr_assert(json_equal(owned, wanted), "%s", text);
}

Test(cell_clouds, a_cloud_is_checked_soon_while_it_fails_and_then_once_a_heartbeat)
{
    Place *place = configure("here", "1");
    answer_check(place, "refused");
    assert_json(vr_cell_clouds_describe(cell),
                "[{'name':'shared','revision':'1','online':false,'message':'refused'}]");
    pass(250);
    cr_assert_eq(place->checks, 2);
    cr_assert_eq(place->sweeps, 0, "it is offline");

    answer_check(place, NULL);
    assert_json(vr_cell_clouds_describe(cell),
                "[{'name':'shared','revision':'1','online':true,'about':{'kind':'Fake'}}]");
    cr_assert_eq(place->sweeps, 1);
    pass(HEARTBEAT_MS - 1);
    cr_assert_eq(place->checks, 2);
    pass(1);
    cr_assert_eq(place->checks, 3);
}

Test(cell_clouds, only_a_new_revision_connects_afresh)
{
    Place *place = online_place();
    const VrCellCloud *cloud = vr_cell_cloud_find(cell, "cloud-1");
    configure("here", "1");
    cr_assert_eq(place->connects, 1);
    cr_assert_null(vr_cell_cloud_fault(cloud));
    configure("here", "2");
    cr_assert_eq(place->connects, 2);
    cr_assert_str_eq(vr_cell_cloud_fault(cloud), "the cell is dialling it");
}

Test(cell_clouds, a_removed_cloud_cleans_up_for_forty_seconds)
{
    Place *place = online_place();
    cr_assert(place->owner->handlers->wants_team(place->owner->data, "team-1"));
    remove_cloud();
    cr_assert_not(place->owner->handlers->wants_team(place->owner->data, "team-1"));
    cr_assert_eq(place->full_image_sweeps, 1);
    assert_json(vr_cell_clouds_describe(cell), "[]");
    pass(RETIRE_MS - 1);
    cr_assert_not(place->is_freed);
    pass(1);
    cr_assert(place->is_freed);
}

Test(cell_clouds, a_removed_cloud_stays_while_it_has_services_to_remove)
{
    Place *place = online_place();
    remove_cloud();
    pass(RETIRE_MS - 1);
    place->owner->handlers->services_remain(place->owner->data);
    pass(RETIRE_MS - 1);
    cr_assert_not(place->is_freed);
    pass(1);
    cr_assert(place->is_freed);
}

Test(cell_clouds, a_cloud_that_moves_back_takes_up_the_place_that_it_left)
{
    Place *first = online_place(), *second = configure("there", "2");
    cr_assert_neq(first, second);
    cr_assert_eq(configure("here", "1"), first);
    cr_assert_str_eq(first->owner->cloud_uid, "cloud-1");
    pass(RETIRE_MS);
    cr_assert(second->is_freed);
    cr_assert_not(first->is_freed);
}

Test(cell_clouds, a_cloud_whose_entry_cannot_be_read_is_left_out)
{
    online_place();
    fake_cell_feed(cell, "cloud/", "cloud-1", json_of("{'name':'shared','mainframe':{}}"));
    assert_json(vr_cell_clouds_describe(cell), "[]");
}

/* --- Managers. */

static void feed_manager(const char *revision)
{
    fake_cell_feed(cell, "manager/", "m-1", json_pack("{ss ss}", "cloud", "cloud-1", "revision", revision));
}

Test(cell_clouds, a_manager_waits_for_its_cloud_and_is_reported_once_it_has_been_looked_at)
{
    Place *place = configure("here", "1");
    feed_manager("a");
    cr_assert_eq(place->looks, 0);
    answer_check(place, NULL);
    cr_assert_eq(place->looks, 1);
    assert_json(vr_managers_describe(cell), "{}");

    place->service_callback(place->service_data, "Starting", "soon");
    assert_json(vr_managers_describe(cell), "{'m-1':{'revision':'a','reason':'Starting','message':'soon'}}");
    pass(200);
    cr_assert_eq(place->looks, 2);
    place->service_callback(place->service_data, NULL, NULL);
    assert_json(vr_managers_describe(cell), "{'m-1':{'revision':'a'}}");

    feed_manager("b");
    assert_json(vr_managers_describe(cell), "{}");
}

Test(cell_clouds, a_look_at_a_manager_is_cancelled_when_its_cloud_goes)
{
    Place *place = online_place();
    feed_manager("a");
    remove_cloud();
    cr_assert_eq(cancelled_looks, 1);
    cr_assert_eq(place->looks, 1);
}

/* --- Node handles. */

static void on_failed(void *data, VrResult result, const char *cause)
{
    vr_attempt_result_set(&ending, result, cause);
    ending.machine_fault = node_handle->faulted;
    g_clear_pointer(&node_handle, vr_node_handle_free);
}

/* The assignment is a command's, with these @changes. */
static VrNodeHandle *take(const char *changes, bool has_begun)
{
    static const VrNodeHandleHandlers handlers = {.failed = on_failed};
    json_auto_t *entry =
        json_of("{'team':'payments','teamUid':'team-1','node':'shared','cloud':'cloud-1',"
                "'step':'1','generation':1,'logOffset':0,'timeoutMs':1,'command':['true'],"
                "'container':{'timeoutMs':1,'run':'r1','team':'payments','teamUid':'team-1'}}");
    json_object_update_new(entry, json_of(changes));
    g_autoptr(VrAssignment) assignment = vr_assignment_from_json(entry, NULL);
    node_handle = vr_node_handle_new(cell, "r1", assignment, has_begun, &handlers, NULL, &ending);
    return node_handle;
}

static void assert_ended(VrResult result, const char *saying)
{
    cr_assert_null(node_handle);
    cr_assert_eq(ending.result, result, "%s", ending.reason);
    cr_assert_not_null(strstr(ending.reason, saying), "%s", ending.reason);
    vr_attempt_result_clear(&ending);
}

Test(cell_clouds, a_container_is_refused_for_the_first_reason_that_holds)
{
    Place *place = configure("here", "1");
    take("{'team':'search','cancel':'stop'}", false);
    assert_ended(VR_RESULT_NOT_BUILT, "fence");
    take("{'teamUid':'team-2'}", false);
    assert_ended(VR_RESULT_NOT_BUILT, "fence");
    take("{'cancel':'stop','refusal':'no login'}", false);
    assert_ended(VR_RESULT_ABORTED, "stop");
    take("{'refusal':'no login'}", false);
    assert_ended(VR_RESULT_NOT_BUILT, "no login");
    take("{}", false);
    assert_ended(VR_RESULT_INTERRUPTED, "the cell is dialling it");

    answer_check(place, NULL);
    take("{'container':{}}", false);
    assert_ended(VR_RESULT_NOT_BUILT, "malformed");
    remove_cloud();
    take("{}", false);
    assert_ended(VR_RESULT_NOT_BUILT, "fence");
    cr_assert_eq(place->starts, 0);
}

Test(cell_clouds, a_resumed_attempt_seeks_its_container_as_soon_as_the_cloud_is_online)
{
    Place *place = configure("here", "1");
    cr_assert_not_null(take("{'resume':{},'refusal':'no login'}", true));
    pass(VR_MINUTE);
    cr_assert_eq(place->starts, 0);
    answer_check(place, NULL);
    cr_assert_eq(place->starts, 1);
    cr_assert_eq(place->origin, VR_NODE_MUST_EXIST);

    answer_check(place, "refused");
    answer_check(place, NULL);
    cr_assert_eq(place->starts, 1);
    cr_assert_not_null(node_handle, "a break does not end it");
}

Test(cell_clouds, a_resumed_attempt_waits_eight_heartbeats_for_its_cloud)
{
    answer_check(configure("here", "1"), "refused");
    take("{'resume':{}}", false);
    pass(8 * HEARTBEAT_MS - 1);
    cr_assert_not_null(node_handle);
    pass(1);
    assert_ended(VR_RESULT_INTERRUPTED, "shared was out of reach for 2m: refused");
}

Test(cell_clouds, a_sweep_leaves_a_container_only_while_it_is_held)
{
    Place *place = online_place();
    take("{}", false);
    cr_assert_eq(place->origin, VR_NODE_IS_NEW);
    cr_assert(place->owner->handlers->wants_run(place->owner->data, "r1"));
    g_clear_pointer(&node_handle, vr_node_handle_free);
    cr_assert_not(place->owner->handlers->wants_run(place->owner->data, "r1"));
}

Test(cell_clouds, only_a_fault_of_the_engine_counts_against_the_cloud)
{
    Place *place = online_place();
    take("{}", false);
    place->node_handlers->failed(place->node_data, "no such image", false);
    cr_assert_not(ending.machine_fault);
    assert_ended(VR_RESULT_FAILURE, "no such image");
    cr_assert_eq(place->checks, 1);

    take("{}", false);
    place->node_handlers->failed(place->node_data, "no space", true);
    cr_assert(ending.machine_fault);
    assert_ended(VR_RESULT_INTERRUPTED, "no space");
    cr_assert_eq(place->checks, 2);
}

Test(cell_clouds, a_container_is_lost_when_its_cloud_moves_or_leaves)
{
    online_place();
    take("{}", false);
    answer_check(configure("there", "2"), NULL);
    assert_ended(VR_RESULT_INTERRUPTED, "the cloud was moved to another engine");

    take("{}", false);
    remove_cloud();
    pass(RETIRE_MS - 1);
    cr_assert_not_null(node_handle);
    pass(1);
    assert_ended(VR_RESULT_INTERRUPTED, "the cloud left the cell");
}
