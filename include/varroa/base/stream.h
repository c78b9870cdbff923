/* stream.h: a non-blocking socket, with or without TLS. One thread uses a stream at a time.
 * Watch its descriptor with VR_WATCH_EDGES: TLS may need either direction for any call. */
#pragma once

#include "varroa/base/tls.h"

typedef struct VrStream VrStream;

#define VR_STREAM_AGAIN (-1)
#define VR_STREAM_BROKEN (-2)

/* Takes @fd, and @tls if it is not NULL. */
VrStream *vr_stream_new(int fd, SSL *tls);
void vr_stream_free(VrStream *stream); /* closes it; accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrStream, vr_stream_free)

int vr_stream_fd(const VrStream *stream);
/* True if the descriptor carries exactly the stream's bytes, so that splice() may move them. */
bool vr_stream_is_raw(const VrStream *stream);

/* 1 once done, else VR_STREAM_AGAIN, or VR_STREAM_BROKEN with @error set. */
int vr_stream_handshake(VrStream *stream, GError **error);
/* A byte count, VR_STREAM_AGAIN or VR_STREAM_BROKEN. Reading gives 0 at the end. */
ssize_t vr_stream_read(VrStream *stream, void *buffer, size_t length);
ssize_t vr_stream_write(VrStream *stream, const void *bytes, size_t length);
/* Hands back bytes that were read too early. */
void vr_stream_unread(VrStream *stream, const void *bytes, size_t length);

/* Writes from the front of the GByteArray in @pending. Frees it and leaves NULL once it is empty,
 * so that an idle connection holds no buffer. False if the stream is broken. */
bool vr_stream_flush(VrStream *stream, GByteArray **pending);
/* Appends to such a buffer, making it if needed. */
void vr_pending_append(GByteArray **pending, const void *bytes, size_t length);
