/* door_private.h: the door turns a runner's token into a connection to that runner's cell. door.c
 * decides who may pass, connect_slot.c when, and proxy.c takes one request through. */
#pragma once

#include "varroa/base/request.h"
#include "varroa/client/feed.h"
#include "varroa/node/agent_jar.h"

typedef struct {
    VrLoop *loop;
    VrApi *api;
    VrFeed *feed;
    GHashTable *routes;      /* VrDoorRoute, by the hash of its token */
    GHashTable *cells;       /* VrCellAddress, by name */
    GHashTable *slot_queues; /* connect_slot.c's, by the cell's name */
    int64_t quiet_until;     /* about a lack of descriptors */
    GBytes *authority;       /* the generated CA's certificate in DER form, if there is one */
} VrDoor;

/* Lives until its token is cut off, or the runner's placement changes. */
typedef struct {
    VrDoor *door;
    char *hash, *node;
    int64_t generation;
    VrTimer *expiry;    /* NULL for a token that lasts */
    char *cell;         /* NULL while the runner's team is not placed */
    char *agent_secret; /* fetched from the cell when first needed */
    bool was_told;      /* that its agent is for the other engine */
    GList *connections;
} VrDoorRoute;

/* Takes an agent's upgrade, or a request for agent.jar, to the route's cell. */
void vr_proxy_open(VrDoorRoute *route, VrRequest *request);
/* Cuts every connection that came through @route. */
void vr_proxy_close_all(VrDoorRoute *route);

/* A place among the few who may be connecting to one cell. */
typedef struct VrConnectSlot VrConnectSlot;
/* Called once, never from inside vr_connect_slot_new(). A slot that was not @admitted in time must be freed
 * at once. */
typedef void (*VrConnectSlotCallback)(void *data, bool admitted);
VrConnectSlot *vr_connect_slot_new(VrDoor *door, const char *cell, VrConnectSlotCallback callback,
                                   void *data);
void vr_connect_slot_free(VrConnectSlot *slot); /* accepts NULL */

void vr_door_refuse(VrRequest *request, unsigned status, const char *reason);
/* The agent's Connection-Cookie, if it is well formed. */
const char *vr_door_cookie(const VrRequest *request);
