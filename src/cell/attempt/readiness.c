#include "readiness.h"

#include <string.h>

#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/side_service.h"
#include "varroa/node/probe.h"

#define POLL_MS 500
#define NAP "sleep 0.1 || sleep 1"
/* Takes a port in hexadecimal, or else how many must be open. The containers share a network, so the kernel's
 * tables tell, and no image needs a program that can connect. Docker's name server listens on 127.0.0.11. */
#define PORT_SCRIPT                                                                                          \
    "wanted=$1 count=$2; while :; do set --; for table in /proc/net/tcp /proc/net/tcp6; do [ -r $table ] "   \
    "|| continue; "                                                                                          \
    "while read -r _ address _ state _; do port=${address#*:}; "                                             \
    "case $state:$address in 0A:0B00007F:* | 0A:7F00000B:*) ;; "                                             \
    "0A:*) case \" $* \" in *\" $port \"*) ;; *) set -- \"$@\" \"$port\" ;; esac ;; esac; done <$table; "    \
    "done; "                                                                                                 \
    "case \" $* \" in *\" $wanted \"*) break ;; esac; [ $count = 0 ] || [ $# -lt $count ] || break; " NAP    \
    "; done; echo ready"
#define COMMAND_SCRIPT                                                                                       \
    "until \"$@\" </dev/null >/dev/null 2>&1; do [ $? != 127 ] || { echo missing; exit; }; " NAP             \
    "; done; echo ready"

typedef struct {
    const char *container;
    char *subject; /* "the service db" */
    int port;
    const json_t *command; /* or NULL */
    int64_t timeout_ms;
} Condition;

struct VrReadiness {
    const VrCloudDriver *driver;
    const VrContainerGrant *grant;
    VrLink *node, *files;
    int64_t began_at;

    size_t next;
    Condition condition; /* the one in hand */
    VrLink *container;   /* likewise */
    bool has_port;       /* it is open, or none is needed */
    char *last_fault;    /* of a probe that could not run */
    char *verdict;       /* once it has failed, while its log is being read */

    VrTimer *poll, *deadline;
    VrCloudCall *probe, *look;
    const VrContainerHandlers *handlers;
    void *data;
};

static void stop_work(VrReadiness *readiness)
{
    vr_timer_stop(readiness->poll);
    vr_timer_stop(readiness->deadline);
    VrCloudCall *calls[] = {g_steal_pointer(&readiness->probe), g_steal_pointer(&readiness->look)};
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
        if (calls[i])
            calls[i]->cancel(calls[i]);
    }
}

void vr_readiness_free(VrReadiness *readiness)
{
    if (!readiness)
        return;
    stop_work(readiness);
    vr_timer_free(readiness->poll);
    vr_timer_free(readiness->deadline);
    g_free(readiness->condition.subject);
    g_free(readiness->last_fault);
    g_free(readiness->verdict);
    g_free(readiness);
}

/* --- Failing. */

static void on_log(void *data, const char *end, const char *log)
{
    VrReadiness *readiness = data;
    const char *subject = readiness->condition.subject;
    readiness->look = NULL;
    vr_container_log_show(subject, log, readiness->handlers->note, readiness->data);
    g_autofree char *cause =
        end ? g_strdup_printf("%s %s before it was ready; the build's log has its last lines", subject, end)
            : g_strjoin(" ", subject, readiness->verdict, NULL);
    readiness->handlers->failed(readiness->data, cause, false);
}

/* Takes @verdict, which gives way to the container's end if it has ended. */
static void give_up(VrReadiness *readiness, char *verdict)
{
    stop_work(readiness);
    readiness->verdict = verdict;
    readiness->look = readiness->driver->examine(readiness->container, true, on_log, readiness);
}

static void on_deadline(void *data)
{
    VrReadiness *readiness = data;
    const Condition *condition = &readiness->condition;
    g_autofree char *span = vr_duration_format(condition->timeout_ms);
    g_autoptr(GString) verdict = g_string_new(NULL);
    g_string_printf(verdict, "was not ready within %s: ", span);
    if (readiness->last_fault)
        g_string_append_printf(verdict, "it could not be checked (%.300s)", readiness->last_fault);
    else if (readiness->has_port)
        g_string_append(verdict, "its ready command kept failing");
    else if (condition->port)
        g_string_append_printf(verdict, "nothing listens on the port %d", condition->port);
    else
        g_string_append(verdict, "it has opened no TCP port");
    g_string_append(verdict, readiness->grant->services
                                 ? "; check --service-port and --service-ready, or raise --service-timeout"
                                 : "; check its probe");
    give_up(readiness, g_strdup(verdict->str));
}

/* --- Waiting. */

static void begin_next(VrReadiness *readiness);
static void probe(VrReadiness *readiness);

static void on_probed(void *data, const char *word, const char *detail)
{
    VrReadiness *readiness = data;
    bool has_passed = vr_str_equal(word, "ready");
    readiness->probe = NULL;
    vr_str_set(&readiness->last_fault, has_passed ? NULL : *detail ? detail : word);
    if (vr_str_equal(word, "missing")) {
        give_up(readiness,
                g_strdup("lacks the program that is to say when it is ready; give it another check"));
    } else if (has_passed && !readiness->has_port && readiness->condition.command) {
        readiness->has_port = true;
        probe(readiness);
    } else if (has_passed) {
        begin_next(readiness);
    }
}

static void probe(VrReadiness *readiness)
{
    const Condition *condition = &readiness->condition;
    if (readiness->has_port) {
        g_auto(GStrv) words = vr_json_to_strv(condition->command);
        readiness->probe = vr_probe_start(readiness->container, COMMAND_SCRIPT, (const char *const *)words,
                                          on_probed, readiness);
        return;
    }
    g_autofree char *port = g_strdup_printf("%04X", (unsigned)condition->port);
    g_autofree char *count =
        g_strdup_printf("%zu", condition->port ? 0 : json_array_size(readiness->grant->readiness));
    readiness->probe = vr_probe_start(readiness->files ?: readiness->node, PORT_SCRIPT,
                                      (const char *[]){port, count, NULL}, on_probed, readiness);
}

static void on_looked(void *data, const char *end, const char *log)
{
    VrReadiness *readiness = data;
    readiness->look = NULL;
    if (end) {
        give_up(readiness, g_strdup(end));
        return;
    }
    vr_timer_start(readiness->poll, POLL_MS);
    if (!readiness->probe)
        probe(readiness);
}

static void on_poll(void *data)
{
    VrReadiness *readiness = data;
    readiness->look = readiness->driver->examine(readiness->container, false, on_looked, readiness);
}

static Condition read_condition(const VrContainerGrant *grant, const json_t *entry)
{
    const char *name = vr_json_text(entry, "container");
    return (Condition){
        .container = name,
        .subject = grant->services ? g_strconcat("the service ", name + strlen(VR_SIDE_SERVICE_PREFIX), NULL)
                                   : g_strconcat("the container ", name, NULL),
        .port = (int)vr_json_int(entry, "port"),
        .command = json_object_get(entry, "command"),
        .timeout_ms = vr_json_int(entry, "timeoutMs")};
}

static void begin_next(VrReadiness *readiness)
{
    const json_t *entry = json_array_get(readiness->grant->readiness, readiness->next++);
    Condition *condition = &readiness->condition;
    stop_work(readiness);
    if (!entry) {
        readiness->handlers->ready(readiness->data, readiness->files);
        return;
    }
    g_free(condition->subject);
    *condition = read_condition(readiness->grant, entry);
    readiness->container = readiness->driver->link_into(readiness->node, condition->container, NULL);
    readiness->has_port = condition->command && !condition->port;
    g_autofree char *message = g_strdup_printf("%s is not ready yet", condition->subject);
    readiness->handlers->progressed(readiness->data,
                                    &(VrProgress){"start", "StartingService", message, NULL});
    /* They all started together. One whose time has gone by meanwhile still gets a look. */
    vr_timer_start(readiness->deadline,
                   MAX(readiness->began_at + condition->timeout_ms - vr_monotonic_ms(), 2 * VR_SECOND));
    vr_timer_start(readiness->poll, 0);
}

VrReadiness *vr_readiness_new(VrLoop *loop, const VrCloudDriver *driver, const VrContainerGrant *grant,
                              VrLink *node, VrLink *files, const VrContainerHandlers *handlers, void *data)
{
    VrReadiness *readiness = g_new(VrReadiness, 1);
    *readiness = (VrReadiness){.driver = driver,
                               .grant = grant,
                               .node = node,
                               .files = files,
                               .began_at = vr_monotonic_ms(),
                               .poll = vr_timer_new(loop, on_poll, readiness),
                               .deadline = vr_timer_new(loop, on_deadline, readiness),
                               .handlers = handlers,
                               .data = data};
    begin_next(readiness);
    return readiness;
}
