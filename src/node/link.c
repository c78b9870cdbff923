#include "varroa/node/link.h"

#define ERROR_TAIL_BYTES 400

void vr_process_note_error_output(GString *tail, const void *bytes, size_t length)
{
    g_string_append_len(tail, bytes, (gssize)length);
    if (tail->len > ERROR_TAIL_BYTES)
        g_string_erase(tail, 0, (gssize)(tail->len - ERROR_TAIL_BYTES));
}

void vr_link_note_answer(VrLink *link, unsigned status)
{
    if (status == 101)
        link->answers = VR_LINK_SERVED;
    else if (link->answers == VR_LINK_UNTRIED && (status == 401 || status == 403 || status >= 500))
        link->answers = VR_LINK_REFUSED;
}
