/* label_expr.h: label expressions in Jenkins' grammar. Tightest first: ( ), !, &&, ||, ->, <->.
 * An expression chooses among the nodes that the fence allows; it grants nothing. */
#pragma once

#include "varroa/base/error.h"

#define VR_LABEL_EXPR_MAX_BYTES 1024
#define VR_LABEL_EXPR_MAX_DEPTH 32

typedef struct VrLabelExpr VrLabelExpr;

/* A blank @text matches every node. An error gives the column. */
VrLabelExpr *vr_label_expr_parse(const char *text, GError **error);
void vr_label_expr_free(VrLabelExpr *expr); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrLabelExpr, vr_label_expr_free)

typedef bool (*VrHasLabel)(const void *node, const char *atom);
bool vr_label_expr_matches(const VrLabelExpr *expr, VrHasLabel has_label, const void *node);
