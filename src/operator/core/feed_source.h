/* feed_source.h: the operator's end of a role's feed. See varroa/client/feed.h for the other. */
#pragma once

#include "call.h"

typedef struct VrFeedSource VrFeedSource;

/* @on_left, if not NULL, fires when a subscriber has gone. */
VrFeedSource *vr_feed_source_new(VrCallback on_left, void *data);
void vr_feed_source_free(VrFeedSource *source); /* it must have no subscribers */

/* Sets the key @prefix + @name, stealing @value; NULL removes it. Only a change is sent. */
void vr_feed_source_set(VrFeedSource *source, const char *prefix, const char *name, json_t *value);
/* Parks @call and streams the feed to it. References @hello. */
void vr_feed_source_subscribe(VrFeedSource *source, VrCall *call, json_t *hello);
void vr_feed_source_drop_subscribers(VrFeedSource *source);
bool vr_feed_source_has_subscribers(const VrFeedSource *source);
/* A new array of what each subscriber said of itself. */
json_t *vr_feed_source_hellos(const VrFeedSource *source);
void vr_feed_source_tick(VrFeedSource *source);
