/* feed.h: a role's live copy of what the operator wants it to know: a map of keys to JSON values.
 * It reconnects by itself, and keeps its last contents while the operator is away. */
#pragma once

#include "varroa/client/api.h"
#include "varroa/store/cache.h"

typedef struct VrFeed VrFeed;

/* Either may be NULL. */
typedef struct {
    /* @value is borrowed, and NULL if the key is gone. */
    void (*changed)(void *data, const char *key, const json_t *value);
    /* The copy has caught up, after each new connection. */
    void (*synced)(void *data);
} VrFeedHandlers;

/* @role names the feed, and @hello (referenced) is what the role says of itself. Takes @cache,
 * which may be NULL. No handler fires inside this call. */
VrFeed *vr_feed_new(VrApi *api, const char *role, json_t *hello, VrCache *cache,
                    const VrFeedHandlers *handlers, void *data);
void vr_feed_free(VrFeed *feed);
/* Changes a field of the hello, and connects again to say it. */
void vr_feed_amend_hello(VrFeed *feed, const char *field, const char *value);

/* The value of the key @prefix + @name, borrowed until the next change, or NULL. */
const json_t *vr_feed_get(const VrFeed *feed, const char *prefix, const char *name);
/* Whether the copy has ever been filled, from the operator or the cache. Any thread may ask. */
bool vr_feed_is_ready(const VrFeed *feed);
