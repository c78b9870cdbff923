/* What stands behind a relay, in a cell's place. Usage: bench-far-end PORT */
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "load.h"
#include "varroa/base/address.h"
#include "varroa/base/file.h"

#define SECRET "0000000000000000000000000000000000000000000000000000000000000000"

static const char secret_reply[] =
    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 85\r\n\r\n<argument>" SECRET "</argument>";
static const char upgrade_reply[] =
    "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n";

static bool upgrade(int fd)
{
    char head[4096] = "";
    size_t length = 0;
    for (ssize_t count; !strstr(head, "\r\n\r\n"); length += (size_t)count) {
        if ((count = read(fd, head + length, sizeof head - 1 - length)) <= 0)
            return false;
    }
    const char *reply = strstr(head, "/wsagents/") ? upgrade_reply : secret_reply;
    return vr_write_all(fd, reply, strlen(reply)) && reply == upgrade_reply;
}

static void *serve(void *data)
{
    g_auto(VrFd) fd = GPOINTER_TO_INT(data);
    char mode;
    if (!upgrade(fd) || read(fd, &mode, 1) != 1)
        return NULL;
    g_autofree char *block = g_malloc(LOAD_BLOCK_BYTES);
    size_t received = 0;
    for (ssize_t count; (count = read(fd, block, LOAD_BLOCK_BYTES)) > 0;) {
        received += (size_t)count;
        if (mode == LOAD_ECHO || received == LOAD_STREAM_BYTES)
            vr_write_all(fd, block, mode == LOAD_ECHO ? (size_t)count : 1);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)strtol(argv[argc - 1], NULL, 10)),
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    signal(SIGPIPE, SIG_IGN);
    if (bind(listener, (const struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        g_error("cannot listen");
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0;) {
        vr_socket_tune(fd);
        g_thread_unref(g_thread_new("client", serve, GINT_TO_POINTER(fd)));
    }
    return 1;
}
