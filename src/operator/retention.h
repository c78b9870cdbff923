/* retention.h: removing finished runs, by age and by count, a few at a time. */
#pragma once

/* For op->sweep, which it starts again. */
void vr_retention_sweep(void *op);
