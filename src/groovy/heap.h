/* heap.h: the interpreter's memory, for the files that hold its roots. */
#pragma once

#include "runtime.h"

Heap *vr_heap_new(void);
void vr_heap_free(Heap *heap);
void vr_heap_poll(VrGroovy *groovy); /* collects if that is due */

/* During a collection: keeps whatever a word from @from up to @to may point into. */
void vr_heap_scan(Heap *heap, const void *from, const void *to);
void vr_fibers_scan(VrGroovy *groovy);
