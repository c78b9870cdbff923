/* sign_in.h: getting a token for "varroactl login", and asking for passwords. */
#pragma once

#include "session.h"

/* By the way that the flags choose, or that suits the server and the terminal. Caller frees. */
char *vr_sign_in(const VrArgs *args, VrEndpoint *endpoint, GError **error);

/* Whether it has local accounts or a provider. False if it does not say. */
bool vr_server_has_users(VrApi *api);

/* Puts a password in @key of @request: from the file that @flag names, or else from the terminal, by @prompt.
 * A prompt that starts with "New" asks twice. */
bool vr_password_ask(const VrArgs *args, const char *flag, const char *prompt, json_t *request,
                     const char *key, GError **error);

/* "payments:admin,search:viewer", for a User or a Session. Caller frees. */
char *vr_roles_text(const json_t *user);
