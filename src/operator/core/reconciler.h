/* reconciler.h: how a folder of the operator takes part in its life, and follows changes to objects.
 *
 * Reconcilers are called in the order of their folders, and closed in the reverse order. Any member may be
 * NULL. */
#pragma once

#include "call.h"
#include "registry.h"

typedef struct {
    /* Makes the folder's state and registers its listeners. The store is not open yet. */
    void (*open)(VrOperator *op);
    /* During a commit. It may stage more changes, which then come as another wave. */
    void (*changed)(VrOperator *op, VrChange *const *changes, size_t count);
    /* After every reconciler has seen a wave, and in vr_reconcilers_settle(). */
    void (*settle)(VrOperator *op);
    /* For each change of a commit, once it is final. It may stage nothing. */
    void (*committed)(VrOperator *op, const VrChange *change);
    /* True if it has parked the @call of a write, which it will answer with vr_reply_with_current(). */
    bool (*hold_reply)(VrCall *call, unsigned status, const VrKind *kind, const json_t *reply);
    /* A restore has been confirmed, so what was suspended starts. What it stages is committed. */
    void (*resume)(VrOperator *op);
    /* Every ten seconds. What it stages is committed. */
    void (*tick)(VrOperator *op);
    /* Before the store closes, and after. Loading may have failed at any point. */
    void (*stop)(VrOperator *op);
    void (*close)(VrOperator *op);
} VrReconciler;

/* Borrows the NULL-terminated @reconcilers. @most_calls is how many one team may have open. */
void vr_reconcilers_open(VrOperator *op, const VrReconciler *const *reconcilers, unsigned most_calls);
void vr_reconcilers_start_ticking(VrOperator *op);
/* Something other than an object has changed, and a queued run may now start. */
void vr_reconcilers_settle(VrOperator *op);
void vr_reconcilers_resume(VrOperator *op);
/* Ends every call, and closes the store too. */
void vr_reconcilers_close(VrOperator *op);
