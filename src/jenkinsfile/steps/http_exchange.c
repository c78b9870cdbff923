#include "http_exchange.h"

#include <string.h>

enum {
    CURL_UNKNOWN_HOST = 6,
    CURL_NO_CONNECTION = 7,
    CURL_TIMEOUT = 28
};

typedef struct {
    const VrCurlRequest *request;
    VrCurlResponse *response;
} Exchange;

static void add_option(GString *config, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(config, "%s = \"", name);
    for (; *value; value++) {
        if (strchr("\"\\\r\n", *value))
            g_string_append_c(config, '\\');
        g_string_append_c(config, *value == '\r' ? (char)'r' : *value == '\n' ? (char)'n' : *value);
    }
    g_string_append(config, "\"\n");
}

static const char *scratch_file(VrStepCall *step, const char *name)
{
    return vr_flow_path(step->flow, &step->context,
                        vr_keep(step->flow, "%s/%s", vr_step_scratch(step), name));
}

static VrValue write_config(VrStepCall *step, const VrCurlRequest *request)
{
    VrFlow *flow = step->flow;
    g_autoptr(GString) config = g_string_new("silent\nshow-error\ngloboff\nproto = \"=http,https\"\n");
    bool is_head = vr_str_equal(request->method, "HEAD"), is_get = vr_str_equal(request->method, "GET");
    g_string_append(config, is_head ? "head\nlocation\n" : is_get && !request->stays ? "location\n" : "");
    g_string_append(config, request->is_insecure ? "insecure\n" : "");
    add_option(config, "url", request->url);
    add_option(config, "request", is_head || (is_get && !request->body) ? NULL : request->method);
    add_option(config, "user", request->login);
    add_option(config, "proxy", request->proxy);
    add_option(config, "dump-header", scratch_file(step, "headers"));
    add_option(config, "output", request->output ?: scratch_file(step, "content"));
    if (request->timeout_seconds > 0)
        g_string_append_printf(config, "max-time = %" PRId64 "\n", request->timeout_seconds);

    size_t i;
    const json_t *header;
    bool has_type = false;
    json_array_foreach (request->headers, i, header) {
        if (strpbrk(json_string_value(header), "\r\n") || *json_string_value(header) == '@')
            return vr_abort(flow, "an HTTP header cannot hold a line break, or begin with @");
        has_type |=
            g_ascii_strncasecmp(json_string_value(header), "Content-Type:", strlen("Content-Type:")) == 0;
        add_option(config, "header", json_string_value(header));
    }
    const char *body = request->upload ?: request->body ? scratch_file(step, "body") : NULL;
    if (request->body && !request->upload)
        vr_try(vr_flow_write_file(flow, body, request->body, strlen(request->body), true));
    if (body && !is_head && (!is_get || request->body)) {
        add_option(config, "data-binary", vr_keep(flow, "@%s", body));
        add_option(config, "header", has_type ? NULL : "Content-Type: text/plain");
    }
    return vr_flow_write_file(flow, scratch_file(step, "request"), config->str, config->len, true);
}

/* The last answer counts, as redirections come before it. */
static void read_headers(VrGroovy *groovy, const char *text, VrCurlResponse *response)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (GStrv line = lines; *line; line++) {
        char *colon = strchr(*line, ':');
        if (g_str_has_prefix(*line, "HTTP/")) {
            response->status = (int)g_ascii_strtoll(*line + strcspn(*line, " "), NULL, 10);
            response->headers = vr_map_new(groovy);
        } else if (colon) {
            *colon = '\0';
            if (!vr_map_has(response->headers, *line))
                vr_map_put(groovy, response->headers, *line, vr_list_new(groovy));
            if (vr_map_has(response->headers, *line))
                vr_list_add(groovy, vr_map_get(response->headers, *line),
                            vr_value_string(groovy, g_strstrip(colon + 1)));
        }
    }
}

static VrValue run_curl(VrStepCall *step, const Exchange *exchange)
{
    VrFlow *flow = step->flow;
    VrCurlResponse *response = exchange->response;
    *response = (VrCurlResponse){.content = "", .headers = vr_map_new(step->groovy)};
    vr_try(write_config(step, exchange->request));
    const char *script = vr_keep(flow, "curl -q --create-dirs --config %s",
                                 vr_exec_quote(flow, scratch_file(step, "request")));
    json_auto_t *answer = NULL;
    vr_try(vr_flow_request(flow, "exec", vr_exec_request(flow, &step->context, script), &answer));

    int64_t code = vr_json_int(answer, "status");
    g_autofree char *complaint = g_strstrip(g_strdup(vr_json_text(answer, "output")));
    if (code == CURL_UNKNOWN_HOST || code == CURL_NO_CONNECTION || code == CURL_TIMEOUT) {
        response->status = code == CURL_UNKNOWN_HOST ? 404 : 408;
        response->content = vr_keep(flow, "%s", complaint);
        vr_say(flow, "Treating this as status %d: %s", response->status, complaint);
        return VR_NULL;
    }
    if (code)
        return vr_abort(flow,
                        "the request, which needs curl on the node, failed with exit code %" PRId64 ": %s",
                        code, complaint);
    read_headers(step->groovy,
                 vr_value_text(step->groovy, vr_try(vr_flow_read_text(flow, scratch_file(step, "headers")))),
                 response);
    const char *content = scratch_file(step, "content");
    if (!vr_str_equal(exchange->request->method, "HEAD") && !exchange->request->drops_content &&
        vr_try(vr_flow_path_exists(flow, content)).boolean)
        response->content = vr_value_text(step->groovy, vr_try(vr_flow_read_text(flow, content)));
    return VR_NULL;
}

static VrValue fetch_here(VrFlow *flow, void *exchange)
{
    VrStepCall step = {flow, flow->groovy, .name = "http", .context = flow->branch->context};
    VrValue outcome = run_curl(&step, exchange);
    if (step.scratch)
        vr_flow_discard(flow, step.scratch);
    return outcome;
}

VrValue vr_curl_exchange(VrFlow *flow, const VrCurlRequest *request, VrCurlResponse *response)
{
    Exchange exchange = {request, response};
    return flow->branch->context.agent.handle
               ? fetch_here(flow, &exchange)
               : vr_node_enclose(flow, json_object(), (VrBody){fetch_here, &exchange});
}
