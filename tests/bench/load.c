/* Loads a relay on loopback, and prints GiB/s, or the median round trip in microseconds.
 * Usage: bench-load stream|echo plain|tls PORT PATH */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "load.h"
#include "varroa/base/address.h"
#include "varroa/base/stream.h"

#define ROUND_TRIPS 5000
#define ECHO_BYTES 64

/* The socket blocks, so a count below 1 is the end. */
static void send_all(VrStream *stream, const char *bytes, size_t length)
{
    for (ssize_t count; length > 0; bytes += count, length -= (size_t)count) {
        if ((count = vr_stream_write(stream, bytes, length)) <= 0)
            g_error("the relay hung up");
    }
}

static void receive_all(VrStream *stream, char *bytes, size_t length)
{
    for (ssize_t count; length > 0; bytes += count, length -= (size_t)count) {
        if ((count = vr_stream_read(stream, bytes, length)) <= 0)
            g_error("the relay hung up");
    }
}

static VrStream *dial(bool secure, uint16_t port, const char *path)
{
    const struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) < 0)
        g_error("cannot connect");
    vr_socket_tune(fd);
    g_autoptr(SSL_CTX) context = secure ? vr_tls_client(&(VrTrust){.believes_anyone = true}) : NULL;
    SSL *tls = secure ? SSL_new(context) : NULL;
    if (tls)
        SSL_set_connect_state(tls);
    VrStream *stream = vr_stream_new(fd, tls);

    g_autofree char *request =
        g_strdup_printf("GET %s HTTP/1.1\r\nHost: relay\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
                        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n",
                        path);
    send_all(stream, request, strlen(request));
    char head[4096] = "";
    for (size_t length = 0; length < sizeof head - 1 && !g_str_has_suffix(head, "\r\n\r\n"); length++)
        receive_all(stream, head + length, 1);
    if (!g_str_has_prefix(head, "HTTP/1.1 101"))
        g_error("%s", head);
    return stream;
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double measure_stream(VrStream *stream)
{
    static char block[LOAD_BLOCK_BYTES];
    send_all(stream, (char[]){LOAD_STREAM}, 1);
    double began = seconds();
    for (size_t sent = 0; sent < LOAD_STREAM_BYTES; sent += sizeof block)
        send_all(stream, block, sizeof block);
    receive_all(stream, block, 1);
    return (double)LOAD_STREAM_BYTES / (1 << 30) / (seconds() - began);
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double measure_echo(VrStream *stream)
{
    static double times[ROUND_TRIPS];
    char message[ECHO_BYTES] = "";
    send_all(stream, (char[]){LOAD_ECHO}, 1);
    for (size_t i = 0; i < ROUND_TRIPS; i++) {
        double began = seconds();
        send_all(stream, message, sizeof message);
        receive_all(stream, message, sizeof message);
        times[i] = seconds() - began;
    }
    qsort(times, ROUND_TRIPS, sizeof *times, compare_times);
    return times[ROUND_TRIPS / 2] * 1e6;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        g_error("usage: bench-load stream|echo plain|tls PORT PATH");
    g_autoptr(VrStream) stream =
        dial(g_str_equal(argv[2], "tls"), (uint16_t)strtol(argv[3], NULL, 10), argv[4]);
    printf("%f\n", g_str_equal(argv[1], "stream") ? measure_stream(stream) : measure_echo(stream));
    return 0;
}
