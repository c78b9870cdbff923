#include "varroa/node/nested.h"

#include "varroa/node/container.h"

typedef struct {
    VrLink link;
    VrLink *outer;
    GStrv prefix;
} Nested;

/* The process is the outer link's own, so that link's driver does the rest. */
static VrProcess *start(VrLink *link, const char *const *argv, bool urgent, const VrProcessHandlers *handlers,
                        void *data)
{
    const Nested *nested = (Nested *)link;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)nested->prefix);
    g_strv_builder_addv(builder, (const char **)argv);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    return nested->outer->driver->start(nested->outer, (const char *const *)words, urgent, handlers, data);
}

static void nested_free(VrLink *link)
{
    g_strfreev(((Nested *)link)->prefix);
    g_free(link);
}

VrLink *vr_nested_link_new(VrLink *outer, const char *container_id, const json_t *environment)
{
    static const VrLinkDriver driver = {.start = start, .free = nested_free};
    static const char *const names[] = {"PATH", "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CERT_PATH",
                                        "DOCKER_TLS_VERIFY"};
    g_autoptr(GStrvBuilder) prefix = g_strv_builder_new();
    g_strv_builder_add(prefix, "env");
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *assignment = g_strconcat(names[i], "=", vr_json_str(environment, names[i]), NULL);
        if (vr_json_str(environment, names[i]))
            g_strv_builder_add(prefix, assignment);
    }
    g_strv_builder_add_many(prefix, "docker", "exec", "-i", container_id, "sh", "-c", VR_LEAD_A_GROUP, "sh",
                            NULL);
    Nested *nested = g_new(Nested, 1);
    *nested = (Nested){{&driver}, outer, g_strv_builder_end(prefix)};
    return &nested->link;
}
