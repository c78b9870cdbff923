/* The headers that nearly every file needs. Optimised builds compile them once; no file includes this one. */
#include <glib.h>
#include <jansson.h>
