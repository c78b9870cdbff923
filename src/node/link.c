#include "varroa/node/link.h"

#define ERROR_TAIL_BYTES 400

void vr_process_note_error_output(GString *tail, const void *bytes, size_t length)
{
    g_string_append_len(tail, bytes, (gssize)length);
    if (tail->len > ERROR_TAIL_BYTES)
        g_string_erase(tail, 0, (gssize)(tail->len - ERROR_TAIL_BYTES));
}
