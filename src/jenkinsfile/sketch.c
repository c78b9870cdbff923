/* Arguments as far as the file's text tells them. */
#include "inspect.h"

static json_t *sketch(VrInspection *inspection, const VrSyntax *node);

static json_t *placed(VrInspection *inspection, json_t *object, const VrSyntax *node)
{
    g_hash_table_insert(inspection->places, json_incref(object), (void *)node);
    return object;
}

static json_t *unknown(void)
{
    return json_pack("{sb}", VR_UNKNOWN, true);
}

static json_t *sketch_template(const VrSyntax *template)
{
    g_autoptr(GString) written = g_string_new(NULL);
    for (unsigned i = 0; i < template->count; i++)
        g_string_append(written, vr_syntax_string(template->children[i]) ?: " ");
    json_t *json = unknown();
    vr_json_put_str(json, VR_WRITTEN, written->str);
    return json;
}

static json_t *sketch_map(VrInspection *inspection, const VrSyntax *map)
{
    for (unsigned i = 0; i < map->count; i++) {
        if (map->children[i]->kind != VR_SYNTAX_ENTRY || !map->children[i]->text)
            return unknown();
    }
    json_t *object = json_object();
    for (unsigned i = 0; i < map->count; i++) {
        const VrSyntax *entry = map->children[i];
        if (json_object_get(object, entry->text) && (map->flags & VR_SYNTAX_NAMED))
            vr_inspect_refuse(inspection, entry, NULL, "the argument \"%s\" is given twice", entry->text);
        json_object_set_new(object, entry->text, sketch(inspection, entry->children[1]));
    }
    return placed(inspection, object, map);
}

static bool is_literal(const VrSyntax *node)
{
    return node->kind <= VR_SYNTAX_MAP;
}

/* @given is the arguments, without a body. NULL if there are too many. */
static json_t *sketch_arguments(VrInspection *inspection, const VrSyntax *call, const VrSyntax *const *given,
                                unsigned count)
{
    if (count > 1) {
        vr_inspect_refuse(inspection, call, "name each one, as in step(name: value)",
                          "%s takes one unnamed argument, or only named ones", call->text);
        return NULL;
    }
    json_t *argument = count ? sketch(inspection, given[0]) : json_object();
    /* What is computed may be the map of all the arguments; a template is not. */
    json_t *arguments = count && given[0]->kind == VR_SYNTAX_TEMPLATE
                            ? json_pack("{so}", VR_UNNAMED, argument)
                            : vr_arguments_from(argument);
    return placed(inspection, arguments, call);
}

static json_t *sketch_call(VrInspection *inspection, const VrSyntax *call)
{
    if (!vr_symbols_named(call->text) || vr_check_defines(inspection->check, call->text))
        return unknown();
    g_hash_table_add(inspection->bound, (void *)call);
    json_t *arguments = sketch_arguments(inspection, call, call->children, call->count) ?: unknown();
    vr_json_put_str(arguments, VR_SYMBOL, call->text);
    return arguments;
}

static json_t *sketch(VrInspection *inspection, const VrSyntax *node)
{
    int64_t number;
    switch (node->kind) {
    case VR_SYNTAX_NULL:
        return json_null();
    case VR_SYNTAX_BOOLEAN:
        return json_boolean(vr_str_equal(node->text, "true"));
    case VR_SYNTAX_NUMBER:
        /* Other forms, such as octal, are left to the interpreter. */
        return vr_text_to_int(node->text, INT64_MIN, INT64_MAX, &number) && (*node->text != '0' || !number)
                   ? json_integer(number)
                   : unknown();
    case VR_SYNTAX_STRING:
        return json_stringn(node->text, node->length) ?: unknown();
    case VR_SYNTAX_LIST: {
        json_t *list = json_array();
        for (unsigned i = 0; i < node->count; i++)
            json_array_append_new(list, sketch(inspection, node->children[i]));
        return list;
    }
    case VR_SYNTAX_TEMPLATE:
        return sketch_template(node);
    case VR_SYNTAX_MAP:
        return sketch_map(inspection, node);
    case VR_SYNTAX_CALL:
        return sketch_call(inspection, node);
    default:
        return unknown();
    }
}

bool vr_sketch_is_complete(const json_t *json)
{
    size_t i;
    const char *key;
    const json_t *part;
    json_array_foreach (json, i, part) {
        if (!vr_sketch_is_complete(part))
            return false;
    }
    json_object_foreach ((json_t *)json, key, part) {
        if (vr_str_equal(key, VR_UNKNOWN) || !vr_sketch_is_complete(part))
            return false;
    }
    return true;
}

static json_t *bind_sketch(VrInspection *inspection, const VrSymbol *symbol, json_t *stolen,
                           const VrSyntax *node)
{
    json_auto_t *arguments = stolen;
    VrBinder binder = {inspection->diagnostics, node->at, inspection->places, inspection->warns};
    return arguments && vr_symbol_bind(symbol, arguments, &binder) ? json_incref(arguments) : NULL;
}

json_t *vr_inspect_call(VrInspection *inspection, const VrSymbol *symbol, const VrSyntax *call)
{
    /* A METHOD's first child is its object, as in steps.sh(...). */
    const VrSyntax *const *given = call->children + (call->kind == VR_SYNTAX_METHOD);
    unsigned count = call->count - (call->kind == VR_SYNTAX_METHOD);
    bool has_block = count && given[count - 1]->kind == VR_SYNTAX_CLOSURE;
    if (!(symbol->flags & VR_TAKES_BODY) && has_block) {
        vr_inspect_refuse(inspection, call, NULL, "%s takes no block", call->text);
        return NULL;
    }
    bool takes_block = (symbol->flags & VR_TAKES_BODY) &&
                       !((symbol->flags & VR_BODY_IS_OPTIONAL) && count == 1 && !has_block);
    if (takes_block && (!count || is_literal(given[count - 1]))) {
        vr_inspect_refuse(inspection, call, "put its steps in { } after it", "%s needs a block", call->text);
        return NULL;
    }
    count -= takes_block;
    return bind_sketch(inspection, symbol, sketch_arguments(inspection, call, given, count), call);
}

json_t *vr_inspect_option(VrInspection *inspection, const VrSymbol *symbol, const VrSyntax *call)
{
    if (vr_syntax_arguments(call).body) {
        vr_inspect_refuse(inspection, call, NULL, "%s takes no block here", call->text);
        return NULL;
    }
    json_t *bound = bind_sketch(inspection, symbol,
                                sketch_arguments(inspection, call, call->children, call->count), call);
    for (unsigned i = 0; i < call->count; i++)
        vr_check_node(inspection->check, call->children[i]);
    return bound;
}

static json_t *sketch_settings(VrInspection *inspection, const VrSyntax *closure)
{
    const VrSyntax *block = vr_syntax_body(closure);
    json_t *settings = json_object();
    for (unsigned i = 0; i < block->count; i++) {
        const VrSyntax *line = block->children[i];
        if (line->kind != VR_SYNTAX_CALL || line->count != 1) {
            vr_inspect_refuse(inspection, line, "write a name and one value, as in: label 'linux'",
                              "this is not a setting");
            continue;
        }
        const VrSyntax *value = line->children[0];
        if (json_object_get(settings, line->text))
            vr_inspect_refuse(inspection, line, NULL, "\"%s\" is given twice", line->text);
        json_object_set_new(settings, line->text,
                            value->kind == VR_SYNTAX_CLOSURE ? sketch_settings(inspection, value)
                                                             : sketch(inspection, value));
        if (value->kind != VR_SYNTAX_CLOSURE)
            vr_check_node(inspection->check, value);
    }
    return placed(inspection, settings, closure);
}

json_t *vr_inspect_settings(VrInspection *inspection, const VrSymbol *symbol, const VrSyntax *closure)
{
    return bind_sketch(inspection, symbol, sketch_settings(inspection, closure), closure);
}
