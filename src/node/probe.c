#include "varroa/node/probe.h"

#include <string.h>

#define MAX_WORD_BYTES 256

typedef struct {
    VrCloudCall base; /* first */
    VrProcess *process;
    GString *output;
    VrProbeCallback callback;
    void *data;
} Probe;

static void cancel(VrCloudCall *base)
{
    g_autofree Probe *probe = (Probe *)base;
    probe->process->driver->close(probe->process);
    g_string_free(probe->output, TRUE);
}

static void on_output(void *data, const char *bytes, size_t length)
{
    GString *output = ((Probe *)data)->output;
    g_string_append_len(output, bytes, (gssize)MIN(length, MAX_WORD_BYTES - output->len));
}

static void on_ended(void *data, int exit_code, const char *detail)
{
    Probe done = *(Probe *)data;
    g_autofree char *word = g_strstrip(g_strdup(done.output->str)), *kept = g_strdup(detail ?: "");
    cancel(data);
    done.callback(done.data, word, g_strstrip(kept));
}

static void on_drained(void *data)
{
}

VrCloudCall *vr_probe_start(VrLink *link, const char *script, const char *const *arguments,
                            VrProbeCallback callback, void *data)
{
    static const VrProcessHandlers handlers = {on_output, on_ended, on_drained};
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "sh", "-c", script, "sh", NULL);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    Probe *probe = g_new(Probe, 1);
    *probe = (Probe){.base = {cancel}, .output = g_string_new(NULL), .callback = callback, .data = data};
    probe->process = link->driver->start(link, (const char *const *)argv, false, &handlers, probe);
    return &probe->base;
}

/* Each line is passed on whole, since a secret that was cut in two could not be masked. */
void vr_container_log_show(const char *subject, const char *log, void (*note)(void *data, const char *line),
                           void *data)
{
    g_autofree char *text = g_strchomp(g_strdup(log));
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    guint count = g_strv_length(lines);
    g_autofree char *heading =
        g_strdup_printf(count ? "The log of %s ends with:" : "The log of %s is empty", subject);
    note(data, heading);
    for (guint i = count - MIN(count, VR_CONTAINER_LOG_LINES); i < count; i++) {
        g_autofree char *line = g_strconcat("| ", g_strchomp(lines[i]), NULL);
        note(data, line);
    }
}
