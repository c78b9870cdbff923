/* smtp.h: sending mail. The caller owns each result. */
#pragma once

#include <stdatomic.h>

#include "varroa/base/json.h"

/* Checks a server's settings. @login is USER:PASSWORD or NULL; it travels only in TLS, or to loopback. */
json_t *vr_smtp_server_new(const char *url, const char *from, const char *login, GError **error);

typedef struct {
    atomic_bool cancelled;
    /* Called on the sending thread, just before the line with which the mail becomes the server's. False
     * gives the mail up. After true that line is sent, even if the mail is cancelled. */
    bool (*may_commit)(void *data);
    void *data;
} VrSmtpControl;

/* Blocks, for at most a minute. @mail is {"to": [...], "cc"?, "bcc"?, "from"?, "replyTo"?, "subject", "body",
 * "html"?, "attachments"?: [{"name", "bytes": base64}]}, and an address is USER@HOST or NAME <USER@HOST>. */
bool vr_smtp_send(const json_t *server, const json_t *mail, const VrSmtpControl *control, GError **error);
