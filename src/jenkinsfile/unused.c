/* A call such as checkStyle() or disableConcurrentBuilds() only makes an argument for a step. As a statement
 * it does nothing, though it reads like a gate or a setting. */
#include "inspect.h"

/* Nothing takes the value of @node. */
static void discard(const VrSyntax *node, GHashTable *calls)
{
    if (node->kind == VR_SYNTAX_CALL)
        g_hash_table_add(calls, (void *)node);
    bool has_statements = node->kind == VR_SYNTAX_BLOCK || node->kind == VR_SYNTAX_IF ||
                          node->kind == VR_SYNTAX_TRY || node->kind == VR_SYNTAX_CATCH;
    for (unsigned i = node->kind == VR_SYNTAX_IF; has_statements && i < node->count; i++)
        discard(node->children[i], calls);
}

/* The block of any other call may have a delegate, whose methods have the same names. */
static bool visit(const VrSyntax *node, void *calls)
{
    const VrSyntax *body = node->kind == VR_SYNTAX_CALL && vr_symbol_find(VR_STEPS, node->text)
                               ? vr_syntax_body(vr_syntax_arguments(node).body)
                               : NULL;
    if (body)
        discard(body, calls);
    if (node->kind == VR_SYNTAX_WHILE || node->kind == VR_SYNTAX_FOR || node->kind == VR_SYNTAX_FOR_IN)
        discard(node->children[node->count - 1], calls);
    const VrSyntax *function = node->kind == VR_SYNTAX_FUNCTION ? node->children[1] : NULL;
    for (unsigned i = 0; function && i + 1 < function->count; i++)
        discard(function->children[i], calls);
    return true;
}

GHashTable *vr_inspect_unused(const VrSyntax *root, bool gives_value)
{
    GHashTable *calls = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i + gives_value < root->count; i++)
        discard(root->children[i], calls);
    vr_syntax_walk(root, visit, calls);
    return calls;
}
