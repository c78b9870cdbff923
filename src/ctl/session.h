/* session.h: which server a command talks to, as whom, and for which team. */
#pragma once

#include "varroa/base/args.h"
#include "varroa/client/api.h"
#include "varroa/model/kind.h"

typedef struct {
    VrArgs *args;
    VrApi *api;
    char *tenant; /* the context's */
    json_t *info; /* see vr_session_info() */
} VrSession;

/* Sends nothing yet. */
VrSession *vr_session_open(VrArgs *args, GError **error);
void vr_session_free(VrSession *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrSession, vr_session_free)

/* The server at @url, trusted as the flags or variables say, or else as @context (or NULL) does. */
VrEndpoint *vr_session_endpoint(VrArgs *args, const char *url, const json_t *context, GError **error);
/* A variable's value, or NULL if it is unset or empty. */
const char *vr_session_variable(const char *name);

/* GET /api/v1/info, asked once and borrowed. */
const json_t *vr_session_info(VrSession *session, GError **error);
/* Prints the address of the dashboard's @path, as a browser should reach it. */
bool vr_session_print_link(VrSession *session, const char *path, GError **error);
/* --tenant, or the context's team, or NULL. The server fills in a team token's own. */
const char *vr_session_named_tenant(const VrSession *session);
/* The same, or the token's team. NULL is an error. Borrowed. */
const char *vr_session_tenant(VrSession *session, GError **error);
/* Sets @namespace, which the caller frees, to -n, or the team's namespace, or NULL if there is none. */
bool vr_session_namespace(VrSession *session, const VrKind *kind, char **namespace, GError **error);

/* A request about one object, or with @action about one of its subresources. */
json_t *vr_session_object(VrSession *session, const char *method, const VrKind *kind, const char *name,
                          const char *action, const json_t *body, GError **error);
