/* passwords.h: hashing passwords with scrypt, off the loop. */
#pragma once

#include "operator/core/core.h"

#define VR_MAX_PASSWORD_BYTES 1024

/* For a new password. */
bool vr_check_password(const char *text, GError **error);

/* Blocks. The hash of @password with the salt and the costs of @like, or with a new salt if that is NULL. So
 * the password is right if the two are equal. NULL if @like is no such hash. Caller frees. */
char *vr_password_hash(const char *password, const char *like);

/* It may come after the operator has gone. @hash is borrowed. */
typedef void (*VrHashCallback)(void *data, const char *hash);
/* The same on a worker, of which only a few hash at once. */
void vr_password_hash_later(VrLoop *loop, const char *password, const char *like, VrHashCallback done,
                            void *data);

/* The new hash of @password for a parked @call, which @handler then answers. It is given @body again. The
 * handler is not called if the call has been abandoned by then. Returns true. */
typedef bool (*VrHashHandler)(VrCall *call, const char *hash, json_t *body, GError **error);
bool vr_call_hash_password(VrCall *call, const char *password, json_t *body, VrHashHandler handler);
