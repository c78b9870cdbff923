/* The keys of gitlab-runner's [runners.kubernetes]. It reads keys in any case, so one that is not declared
 * here could stand in for one that a Cloud forbids. */
#include "varroa/model/gitlab.h"

#define MAX_ITEMS 256

/* clang-format off */
#define TEXT(key) {key, VR_FIELD_STRING, .max_bytes = 8192}
#define FLAG(key) {key, VR_FIELD_BOOLEAN}
#define NUMBER(key) {key, VR_FIELD_INTEGER, .most = INT64_MAX}
#define TEXTS(key) {key, VR_FIELD_LIST, .most = MAX_ITEMS, .max_bytes = 8192}
#define MAP(key) {key, VR_FIELD_MAP, .most = MAX_ITEMS, .max_bytes = 8192}
#define FIELDS(...) (const VrField[]){__VA_ARGS__, {0}}
#define TABLE(key, parts) {key, VR_FIELD_OBJECT, .fields = (parts)}
#define TABLES(key, ...) {key, VR_FIELD_RECORDS, .most = MAX_ITEMS, .fields = FIELDS(__VA_ARGS__)}

#define AMOUNT(key) {key, VR_FIELD_QUANTITY}, {key "_overwrite_max_allowed", VR_FIELD_QUANTITY}
#define RESOURCE(key) AMOUNT(key "_request"), AMOUNT(key "_limit")
#define RESOURCES(of) RESOURCE(of "cpu"), RESOURCE(of "memory"), RESOURCE(of "ephemeral_storage")
#define MOUNT TEXT("name"), TEXT("mount_path"), TEXT("sub_path")
#define IDENTITY NUMBER("run_as_user"), NUMBER("run_as_group"), FLAG("run_as_non_root"), TEXT("selinux_type"), \
    TABLE("seccomp_profile", profile), TABLE("app_armor_profile", profile)

static const VrField profile[] = {TEXT("type"), TEXT("localhost_profile"), {0}};

static const VrField pod_security[] = {
    IDENTITY, NUMBER("fs_group"), {"supplemental_groups", VR_FIELD_LIST, .most = MAX_ITEMS, .of = VR_FIELD_INTEGER},
    {0},
};

static const VrField container_security[] = {
    IDENTITY, FLAG("privileged"), FLAG("read_only_root_filesystem"), FLAG("allow_privilege_escalation"),
    TEXT("proc_mount"), TABLE("capabilities", FIELDS(TEXTS("add"), TEXTS("drop"))),
    {0},
};

static const VrField volumes[] = {
    TABLES("host_path", MOUNT, FLAG("read_only"), TEXT("host_path"), TEXT("mount_propagation")),
    TABLES("pvc", MOUNT, FLAG("read_only"), TEXT("mount_propagation")),
    TABLES("config_map", MOUNT, FLAG("read_only"), MAP("items")),
    TABLES("secret", MOUNT, FLAG("read_only"), MAP("items")),
    TABLES("empty_dir", MOUNT, TEXT("medium"), {"size_limit", VR_FIELD_QUANTITY}, TEXT("mount_propagation")),
    TABLES("csi", MOUNT, FLAG("read_only"), TEXT("driver"), TEXT("fs_type"), MAP("volume_attributes")),
    TABLES("nfs", MOUNT, FLAG("read_only"), TEXT("server"), TEXT("path")),
    {0},
};

static const VrField hook[] = {
    TABLE("exec", FIELDS(TEXTS("command"))),
    TABLE("http_get", FIELDS(TEXT("host"), NUMBER("port"), TEXT("path"), TEXT("scheme"),
                             TABLES("http_headers", TEXT("name"), TEXT("value")))),
    TABLE("tcp_socket", FIELDS(TEXT("host"), NUMBER("port"))),
    {0},
};

const VrField vr_gitlab_executor_fields[] = {
    /* The cluster */
    TEXT("host"), TEXT("context"), TEXT("cert_file"), TEXT("key_file"), TEXT("ca_file"),
    {"bearer_token", VR_FIELD_STRING, .max_bytes = 8192, .secret = true}, FLAG("bearer_token_overwrite_allowed"),
    TEXT("namespace"), TEXT("namespace_overwrite_allowed"), FLAG("namespace_per_job"),
    NUMBER("poll_interval"), NUMBER("poll_timeout"), NUMBER("resource_availability_check_max_attempts"),
    NUMBER("retry_limit"), NUMBER("retry_backoff_max"),
    {"retry_limits", VR_FIELD_MAP, .most = MAX_ITEMS, .of = VR_FIELD_INTEGER},

    /* Images */
    TEXT("image"), TEXT("helper_image"), TEXT("helper_image_flavor"), FLAG("helper_image_autoset_arch_and_os"),
    TEXTS("allowed_images"), TEXTS("allowed_services"), TEXTS("pull_policy"), TEXTS("allowed_pull_policies"),
    TEXTS("image_pull_secrets"), FLAG("use_service_account_image_pull_secrets"),
    TABLES("services", TEXT("name"), TEXT("alias"), TEXTS("command"), TEXTS("entrypoint"),
           {"environment", VR_FIELD_LIST, .most = MAX_ITEMS, .max_bytes = 8192, .secret = true}),

    /* Amounts */
    RESOURCES(""), RESOURCES("helper_"), RESOURCES("service_"), RESOURCE("pod_cpu"), RESOURCE("pod_memory"),

    /* Rights */
    FLAG("privileged"), FLAG("allow_privilege_escalation"), TEXTS("cap_add"), TEXTS("cap_drop"),
    TEXTS("allowed_users"), TEXTS("allowed_groups"),
    TEXT("service_account"), TEXT("service_account_overwrite_allowed"), FLAG("automount_service_account_token"),
    TABLE("pod_security_context", pod_security),
    TABLE("build_container_security_context", container_security),
    TABLE("helper_container_security_context", container_security),
    TABLE("service_container_security_context", container_security),
    TABLE("init_permissions_container_security_context", container_security),

    /* Placement */
    MAP("node_selector"), TEXT("node_selector_overwrite_allowed"),
    MAP("node_tolerations"), TEXT("node_tolerations_overwrite_allowed"), {"affinity", VR_FIELD_OPAQUE},
    TEXT("scheduler_name"), TEXT("priority_class_name"), TEXT("runtime_class_name"), FLAG("pod_disruption_budget"),

    /* The pod */
    MAP("pod_labels"), TEXT("pod_labels_overwrite_allowed"),
    MAP("pod_annotations"), TEXT("pod_annotations_overwrite_allowed"),
    TABLE("volumes", volumes), TEXT("logs_base_dir"), TEXT("scripts_base_dir"),
    TEXT("dns_policy"), TABLES("host_aliases", TEXT("ip"), TEXTS("hostnames")),
    TABLE("dns_config", FIELDS(TEXTS("nameservers"), TEXTS("searches"),
                               TABLES("options", TEXT("name"), TEXT("value")))),
    TABLE("container_lifecycle", FIELDS(TABLE("post_start", hook), TABLE("pre_stop", hook))),
    TABLES("pod_spec", TEXT("name"), TEXT("patch_path"), TEXT("patch_type"),
           {"patch", VR_FIELD_STRING, .max_bytes = 65536}),
    NUMBER("terminationGracePeriodSeconds"), NUMBER("pod_termination_grace_period_seconds"),
    NUMBER("cleanup_grace_period_seconds"), TEXT("cleanup_resources_timeout"), FLAG("print_pod_warning_events"),
    {0},
};
/* clang-format on */
