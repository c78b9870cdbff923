/* ssh_key.h: the private key in a Secret. */
#pragma once

#include <libssh/libssh.h>

#include "varroa/base/error.h"

/* From the private key's own block on, without the indentation and line ends that editors add. Caller
 * frees. */
char *vr_ssh_key_tidy(const char *text);
bool vr_ssh_key_is_encrypted(const char *text);
/* An unreadable key, a missing passphrase and a wrong one are different errors. */
ssh_key vr_ssh_key_read(const char *text, const char *passphrase, GError **error);
/* The public half, as "type base64". Caller frees. */
char *vr_ssh_key_line(ssh_key key);
