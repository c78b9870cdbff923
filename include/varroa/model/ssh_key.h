/* ssh_key.h: the private key in a Secret. */
#pragma once

#include <libssh/libssh.h>

#include "varroa/base/error.h"

/* Where the private key's own block begins, after the attributes or parameters that tools put first. NULL if
 * there is none. */
const char *vr_ssh_key_find(const char *text);
/* These two take a key as secret.h gives it. */
bool vr_ssh_key_is_encrypted(const char *pem);
/* An unreadable key, a missing passphrase and a wrong one are different errors. */
ssh_key vr_ssh_key_read(const char *pem, const char *passphrase, GError **error);
/* The public half, as "type base64". Caller frees. */
char *vr_ssh_key_line(ssh_key key);
