/* host_key.h: SSH public keys as one line of text, "type base64". */
#pragma once

/* "SHA256:...", as ssh-keygen -l prints it, or NULL if @key is malformed. Caller frees. */
char *vr_host_key_fingerprint(const char *key);
