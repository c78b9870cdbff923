#include "varroa/base/stream.h"

#include <errno.h>
#include <openssl/err.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct VrStream {
    int fd;
    SSL *tls;
    GByteArray *unread;
};

VrStream *vr_stream_new(int fd, SSL *tls)
{
    VrStream *stream = g_new(VrStream, 1);
    *stream = (VrStream){.fd = fd, .tls = tls};
    if (tls)
        SSL_set_fd(tls, fd);
    return stream;
}

void vr_stream_free(VrStream *stream)
{
    if (!stream)
        return;
    if (stream->tls && SSL_is_init_finished(stream->tls)) {
        SSL_shutdown(stream->tls);
        ERR_clear_error();
    }
    SSL_free(stream->tls);
    close(stream->fd);
    g_clear_pointer(&stream->unread, g_byte_array_unref);
    g_free(stream);
}

int vr_stream_fd(const VrStream *stream)
{
    return stream->fd;
}

bool vr_stream_is_raw(const VrStream *stream)
{
    return !stream->tls && !stream->unread;
}

static ssize_t tls_outcome(const VrStream *stream, int result)
{
    switch (SSL_get_error(stream->tls, result)) {
    case SSL_ERROR_NONE:
        return result;
    case SSL_ERROR_ZERO_RETURN:
        return 0;
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE:
        return VR_STREAM_AGAIN;
    default:
        return VR_STREAM_BROKEN;
    }
}

static ssize_t plain_outcome(ssize_t result)
{
    if (result >= 0)
        return result;
    return errno == EAGAIN ? VR_STREAM_AGAIN : VR_STREAM_BROKEN;
}

int vr_stream_handshake(VrStream *stream, GError **error)
{
    if (!stream->tls)
        return 1;
    ERR_clear_error();
    ssize_t outcome = tls_outcome(stream, SSL_do_handshake(stream->tls));
    if (outcome > 0 || outcome == VR_STREAM_AGAIN)
        return (int)outcome;

    long verdict = SSL_get_verify_result(stream->tls);
    if (verdict == X509_V_ERR_CERT_REJECTED)
        vr_fail(error, VR_ERROR_FORBIDDEN, "the server's certificate does not match the CA fingerprint");
    else if (verdict != X509_V_OK)
        vr_fail(error, VR_ERROR_FORBIDDEN, "the server's certificate is not trusted (%s)",
                X509_verify_cert_error_string(verdict));
    else if (ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST)
        vr_fail(error, VR_ERROR_USAGE, "the peer speaks plain HTTP");
    else
        vr_fail(error, VR_ERROR_UNAVAILABLE,
                "the TLS handshake failed (%s); if that port serves plain HTTP, use http://",
                vr_tls_last_error());
    ERR_clear_error();
    return VR_STREAM_BROKEN;
}

static void consume(GByteArray **pending, size_t count)
{
    if (count == (*pending)->len)
        g_clear_pointer(pending, g_byte_array_unref);
    else
        g_byte_array_remove_range(*pending, 0, (guint)count);
}

ssize_t vr_stream_read(VrStream *stream, void *buffer, size_t length)
{
    if (stream->unread) {
        size_t count = MIN(length, stream->unread->len);
        memcpy(buffer, stream->unread->data, count);
        consume(&stream->unread, count);
        return (ssize_t)count;
    }
    if (!stream->tls)
        return plain_outcome(TEMP_FAILURE_RETRY(recv(stream->fd, buffer, length, 0)));
    ERR_clear_error();
    return tls_outcome(stream, SSL_read(stream->tls, buffer, (int)MIN(length, INT_MAX)));
}

ssize_t vr_stream_write(VrStream *stream, const void *bytes, size_t length)
{
    if (!stream->tls)
        return plain_outcome(TEMP_FAILURE_RETRY(send(stream->fd, bytes, length, MSG_NOSIGNAL)));
    ERR_clear_error();
    return tls_outcome(stream, SSL_write(stream->tls, bytes, (int)MIN(length, INT_MAX))) ?: VR_STREAM_BROKEN;
}

void vr_stream_unread(VrStream *stream, const void *bytes, size_t length)
{
    vr_pending_append(&stream->unread, bytes, length);
}

bool vr_stream_flush(VrStream *stream, GByteArray **pending)
{
    size_t done = 0;
    ssize_t count = 0;
    while (*pending && done < (*pending)->len &&
           (count = vr_stream_write(stream, (*pending)->data + done, (*pending)->len - done)) > 0)
        done += (size_t)count;
    if (done > 0)
        consume(pending, done);
    return count != VR_STREAM_BROKEN;
}

void vr_pending_append(GByteArray **pending, const void *bytes, size_t length)
{
    if (length > 0)
        *pending = g_byte_array_append(*pending ?: g_byte_array_new(), bytes, (guint)length);
}
