/* tokens.h: API tokens. Only their SHA-256 is kept. Other folders know a token only as a VrPrincipal. */
#pragma once

#include "operator/core/core.h"

bool vr_tokens_load(VrOperator *op, const char *directory, GError **error);
/* If there is no admin, makes one and writes admin.token in @directory. */
bool vr_tokens_ensure_admin(VrOperator *op, const char *directory, GError **error);

/* Writes a new admin.token, unless one is waiting to be taken. The old one ends in vr_tokens_ensure_admin().
 */
bool vr_tokens_replace_admin(const VrOperator *op, const char *directory, GError **error);

/* Cuts off what expired tokens still hold. */
void vr_tokens_tick(VrOperator *op);
/* Revokes the stored tokens whose @field ("tenant", "cell" or "user") is @name. */
void vr_tokens_revoke_for(VrOperator *op, const char *field, const char *name);

/* @callback fires when a token is revoked that knew the cells' logins, as a door's or a probe's does. */
void vr_tokens_on_logins_exposed(VrOperator *op, void (*callback)(VrOperator *op));

extern const VrRoute vr_token_routes[];
