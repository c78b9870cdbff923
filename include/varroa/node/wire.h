/* wire.h: the messages between a cell and an agent. docs/agent-protocol.md is the specification.
 * The numbers are part of it, and never change. */
#pragma once

#include "varroa/base/json.h"
#include "varroa/base/websocket.h"

#define VR_WIRE_PROTOCOL 1
#define VR_WIRE_WINDOW ((size_t)512 << 10) /* bytes that each end may send on a channel without credit */
#define VR_WIRE_CHUNK ((size_t)64 << 10)

typedef enum {
    VR_WIRE_HELLO = 1,
    VR_WIRE_WELCOME = 2,
    VR_WIRE_START = 3,
    VR_WIRE_INPUT = 4,
    VR_WIRE_OUTPUT = 5,
    VR_WIRE_ERROR_OUTPUT = 6,
    VR_WIRE_CREDIT = 7,
    VR_WIRE_EXIT = 8,
    VR_WIRE_CLOSE = 9,
} VrWireType;

typedef struct {
    unsigned type;
    uint32_t channel;
    const uint8_t *payload; /* borrowed from the parsed bytes */
    size_t length;
} VrWireMessage;

bool vr_wire_parse(const uint8_t *bytes, size_t length, VrWireMessage *message);
/* The byte count of a CREDIT message, or 0. */
size_t vr_wire_credit(const VrWireMessage *message);

void vr_wire_send(VrWebSocket *socket, VrWireType type, uint32_t channel, const void *payload, size_t length);
/* Steals @payload. */
void vr_wire_send_json(VrWebSocket *socket, VrWireType type, uint32_t channel, json_t *payload);
/* Returns the credit in @owed once there is enough of it to be worth a message. */
void vr_wire_repay(VrWebSocket *socket, uint32_t channel, size_t *owed);
