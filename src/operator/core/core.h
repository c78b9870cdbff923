/* core.h: what every folder of the operator builds on: objects, calls, and feeds to the other roles. */
#pragma once

#include "audit.h"
#include "backend.h"
#include "call.h"
#include "context.h"
#include "feed_source.h"
#include "permit.h"
#include "principal.h"
#include "protected_objects.h"
#include "queries.h"
#include "reconciler.h"
#include "registry.h"
#include "route.h"
#include "shares.h"
#include "watch.h"
#include "writes.h"
