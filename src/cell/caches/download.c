/* A download's worker. */
#include <zstd.h>

#include "transfer_private.h"

#define PIECE_BYTES ((size_t)512 << 10)
#define MAX_WINDOW_LOG 23

typedef struct {
    VrCacheTransfer *transfer;
    ZSTD_DStream *zstd; /* NULL if the node decompresses */
    bool is_frame_whole;
    ZSTD_outBuffer piece;
    int64_t received, passed_on;
    GError *error;
} Download;

static bool fail_as_damaged(GError **error)
{
    return vr_fail(error, VR_ERROR_INVALID, "the server's copy is damaged");
}

/* The node reads what follows the promised bytes as commands. */
static bool pass_on(Download *download)
{
    const VrCacheTransfer *transfer = download->transfer;
    download->passed_on += (int64_t)download->piece.pos;
    if (download->passed_on > (download->zstd ? transfer->tar_bytes : transfer->bytes))
        return fail_as_damaged(&download->error);
    if (download->piece.pos == 0)
        return true;
    GBytes *bytes = g_bytes_new_take(download->piece.dst, download->piece.pos);
    download->piece = (ZSTD_outBuffer){g_malloc(PIECE_BYTES), PIECE_BYTES};
    return vr_cache_transfer_push(download->transfer, bytes) || download->received == transfer->bytes ||
           vr_fail(&download->error, VR_ERROR_CONFLICT, "the node stopped taking it");
}

static bool fill_piece(Download *download, ZSTD_inBuffer *input)
{
    ZSTD_outBuffer *piece = &download->piece;
    if (!download->zstd) {
        size_t length = MIN(input->size - input->pos, piece->size - piece->pos);
        memcpy((char *)piece->dst + piece->pos, (const char *)input->src + input->pos, length);
        piece->pos += length;
        input->pos += length;
        return true;
    }
    size_t wanted = ZSTD_decompressStream(download->zstd, piece, input);
    download->is_frame_whole = wanted == 0;
    return !ZSTD_isError(wanted) || fail_as_damaged(&download->error);
}

/* zstd takes a frame's last byte only once it has given all of the frame. */
static bool on_bytes(void *data, const char *bytes, size_t length)
{
    Download *download = data;
    download->received += (int64_t)length;
    for (ZSTD_inBuffer input = {bytes, length}; input.pos < input.size;) {
        if (!fill_piece(download, &input) || (download->piece.pos == PIECE_BYTES && !pass_on(download)))
            return false;
    }
    return true;
}

static bool receive(Download *download)
{
    for (unsigned failures = 0, cut_replies = 0;;) {
        g_auto(VrResponse) response = {0};
        int64_t before = download->received;
        vr_cache_transfer_request(download->transfer, (VrFetchSpec){.on_data = on_bytes, .data = download},
                                  before, &response);
        if (download->error || vr_api_check(&response, NULL))
            return !download->error;
        failures = download->received > before ? 0 : failures;
        /* The operator cuts its reply off where it cannot read the file. */
        cut_replies = download->received > before ? 0 : cut_replies + (response.status == 200);
        if (cut_replies > 1)
            return fail_as_damaged(&download->error);
        if (!vr_cache_transfer_pause(download->transfer, &response, &failures))
            return vr_api_check(&response, &download->error);
    }
}

static bool is_whole(const Download *download)
{
    const VrCacheTransfer *transfer = download->transfer;
    if (!download->zstd)
        return download->received == transfer->bytes;
    return download->is_frame_whole &&
           download->passed_on + (int64_t)download->piece.pos == transfer->tar_bytes;
}

static bool run(VrCacheTransfer *transfer, GError **error)
{
    Download download = {.transfer = transfer,
                         .zstd = transfer->tar_bytes ? ZSTD_createDStream() : NULL,
                         .piece = {g_malloc(PIECE_BYTES), PIECE_BYTES}};
    if (download.zstd)
        ZSTD_DCtx_setParameter(download.zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    bool is_done =
        receive(&download) && (is_whole(&download) ? pass_on(&download) : fail_as_damaged(&download.error));
    ZSTD_freeDStream(download.zstd);
    g_free(download.piece.dst);
    if (!is_done)
        g_propagate_error(error, download.error);
    return is_done;
}

VrCacheTransfer *vr_cache_download(const VrCacheTransferSpec *spec, int64_t bytes, int64_t tar_bytes)
{
    return vr_cache_transfer_start(spec,
                                   &(VrCacheTransfer){.run = run, .bytes = bytes, .tar_bytes = tar_bytes});
}
