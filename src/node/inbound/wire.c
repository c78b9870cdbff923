#include "varroa/node/wire.h"

#include <string.h>

#define HEADER_BYTES 5

static uint32_t read_u32(const uint8_t *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return GUINT32_FROM_BE(value);
}

bool vr_wire_parse(const uint8_t *bytes, size_t length, VrWireMessage *message)
{
    if (length < HEADER_BYTES)
        return false;
    *message = (VrWireMessage){bytes[0], read_u32(bytes + 1), bytes + HEADER_BYTES, length - HEADER_BYTES};
    return true;
}

size_t vr_wire_credit(const VrWireMessage *message)
{
    return message->length == 4 ? MIN(read_u32(message->payload), VR_WIRE_WINDOW) : 0;
}

void vr_wire_send(VrWebSocket *socket, VrWireType type, uint32_t channel, const void *payload, size_t length)
{
    g_autofree uint8_t *message = g_malloc(HEADER_BYTES + length);
    uint32_t big_endian = GUINT32_TO_BE(channel);
    message[0] = (uint8_t)type;
    memcpy(message + 1, &big_endian, sizeof big_endian);
    if (length > 0)
        memcpy(message + HEADER_BYTES, payload, length);
    vr_websocket_send(socket, message, HEADER_BYTES + length);
}

void vr_wire_send_json(VrWebSocket *socket, VrWireType type, uint32_t channel, json_t *payload)
{
    g_autofree char *text = vr_json_dump(payload, JSON_COMPACT);
    vr_wire_send(socket, type, channel, text, strlen(text));
    json_decref(payload);
}

void vr_wire_repay(VrWebSocket *socket, uint32_t channel, size_t *owed)
{
    if (*owed < VR_WIRE_WINDOW / 4)
        return;
    uint32_t big_endian = GUINT32_TO_BE((uint32_t)*owed);
    vr_wire_send(socket, VR_WIRE_CREDIT, channel, &big_endian, sizeof big_endian);
    *owed = 0;
}
