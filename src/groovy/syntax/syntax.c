#include "varroa/groovy/syntax.h"

#include "varroa/base/text.h"

void vr_syntax_walk(const VrSyntax *node, bool (*visit)(const VrSyntax *node, void *data), void *data)
{
    if (visit(node, data))
        for (unsigned i = 0; i < node->count; i++)
            vr_syntax_walk(node->children[i], visit, data);
}

VrSyntaxArguments vr_syntax_arguments(const VrSyntax *call)
{
    unsigned first = call->kind == VR_SYNTAX_METHOD, end = call->count;
    VrSyntaxArguments arguments = {0};
    if (first < end && call->children[first]->kind == VR_SYNTAX_MAP)
        arguments.named = call->children[first++];
    if (first < end && call->children[end - 1]->kind == VR_SYNTAX_CLOSURE)
        arguments.body = call->children[--end];
    arguments.positional = call->children + first;
    arguments.count = end - first;
    return arguments;
}

const VrSyntax *vr_syntax_entry(const VrSyntax *map, const char *key)
{
    for (unsigned i = map && map->kind == VR_SYNTAX_MAP ? map->count : 0; i > 0; i--) {
        const VrSyntax *entry = map->children[i - 1];
        if (entry->kind == VR_SYNTAX_ENTRY && vr_str_equal(entry->text, key))
            return entry->children[1];
    }
    return NULL;
}

const VrSyntax *vr_syntax_body(const VrSyntax *closure)
{
    return closure && closure->kind == VR_SYNTAX_CLOSURE ? closure->children[1] : NULL;
}

const char *vr_syntax_string(const VrSyntax *string)
{
    return string && string->kind == VR_SYNTAX_STRING ? string->text : NULL;
}

bool vr_syntax_is_call(const VrSyntax *node, const char *name)
{
    return node && node->kind == VR_SYNTAX_CALL && vr_str_equal(node->text, name);
}
