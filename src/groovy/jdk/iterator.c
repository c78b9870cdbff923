/* Iterators. One over a list sees its items change; any other walks the items that there were. */
#include "groovy/methods/tables.h"

typedef struct {
    const Class *class;
    VrValue source, items;
    VrValue keys; /* of each item, if the source is a map or a view of one */
    size_t position, removed;
    size_t removable; /* the position at which remove() is allowed */
} Iterator;

VrValue vr_iterator_new(VrGroovy *groovy, VrValue of)
{
    if (vr_is_a(of, "Iterator"))
        return of;
    VrValue base = vr_view_base(of), items = vr_items_of(groovy, of), keys = VR_NULL;
    if (base.kind == VR_VALUE_MAP)
        keys = vr_items_of(groovy, vr_view_new(groovy, VIEW_KEYS, TYPE_SET, base));
    if (items.kind != VR_VALUE_RANGE)
        items = vr_list_copy(groovy, TYPE_LIST, items);
    return vr_native_new(groovy, "Iterator", (Iterator){NULL, of, items, keys});
}

static VrValue rest_of(VrGroovy *groovy, VrValue value)
{
    Iterator *self = value.pointer;
    if (self->items.kind == VR_VALUE_RANGE)
        self->items = vr_list_copy(groovy, TYPE_LIST, self->items);
    return vr_view_rest(groovy, self->items, &self->position);
}

static bool is_live(const Iterator *self)
{
    return is_one_of(self->source, ONLY(TYPE_LIST) | ONLY(TYPE_ARRAY)) && is_null(self->keys) &&
           !vr_is_a(self->source, "CopyOnWriteArrayList ConcurrentLinkedQueue ConcurrentLinkedDeque");
}

static bool has_next(const void *data)
{
    const Iterator *self = data;
    return is_live(self) ? self->position - self->removed < vr_list_size(self->source)
                         : self->position < vr_list_size(self->items);
}

static VrValue method_has_next(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(has_next(call->self.pointer));
}

static VrValue next(VrGroovy *groovy, const Call *call)
{
    Iterator *self = call->self.pointer;
    if (is_live(self) && vr_list_size(self->source) + self->removed != vr_list_size(self->items))
        return vr_throw(groovy, "ConcurrentModificationException", "the list has grown or shrunk");
    if (!has_next(self))
        return vr_throw(groovy, "NoSuchElementException", "the iterator has no more items");
    self->removable = ++self->position;
    return is_live(self) ? vr_list_at(groovy, self->source, self->position - 1 - self->removed)
                         : vr_list_at(groovy, self->items, self->position - 1);
}

static VrValue remove_last(VrGroovy *groovy, const Call *call)
{
    Iterator *self = call->self.pointer;
    TRY(self->source.variant == TYPE_ARRAY ? vr_throw(groovy, "UnsupportedOperationException", "remove")
                                           : vr_shrinkable(groovy, self->source));
    if (!self->position || self->removable != self->position)
        return vr_throw(groovy, "IllegalStateException", "remove() must follow next()");
    self->removable = 0;
    size_t index = self->position - 1;
    if (!is_null(self->keys))
        vr_map_remove(groovy, vr_view_base(self->source), vr_list_at(groovy, self->keys, index));
    else if (!is_live(self))
        vr_list_discard(groovy, self->source, vr_list_at(groovy, self->items, index));
    else if (index - self->removed < vr_list_size(self->source))
        vr_list_remove(groovy, self->source, index - self->removed++);
    return VR_NULL;
}

const Method vr_iterator_methods[] = {
    {"hasNext", "", method_has_next},
    {"hasMoreElements", "", method_has_next},
    {"next", "", next},
    {"nextElement", "", next},
    {"remove", "", remove_last},
    {NULL},
};

/* These are as for a list of what is left. Some give an iterator in turn. */
static VrValue call_on_rest(VrGroovy *groovy, VrValue self, const VrInvocation *call)
{
    bool gives_iterator = vr_word_in(
        call->name, "sort toSorted unique toUnique reverse tail init drop dropRight dropWhile withIndex");
    if (!gives_iterator && !vr_word_in(call->name, "toList size join sum min max count"))
        return VR_MISSING;
    VrValue result =
        TRY(vr_invoke_builtin(groovy, vr_list_copy(groovy, TYPE_LIST, rest_of(groovy, self)), call));
    return gives_iterator && !is_missing(result) ? vr_iterator_new(groovy, result) : result;
}

static VrValue iterator(VrGroovy *groovy, const Call *call)
{
    return vr_iterator_new(groovy, call->self);
}

static VrValue stream(VrGroovy *groovy, const Call *call)
{
    return is_one_of(call->self, SEQUENCES)
               ? vr_invoke_named(groovy, vr_class_named("Stream"), "of",
                                 (VrValue[]){vr_list_copy(groovy, TYPE_ARRAY, call->self)}, 1)
               : VR_MISSING;
}

const Method vr_iterable_methods[] = {{"iterator", "", iterator}, {"stream", "", stream}, {NULL}};

static const Native native = {.truth = has_next, .items = rest_of, .call = call_on_rest};

const Class vr_iterator_classes[] = {
    {"Iterator", "java.util", NATIVE = &native, .supertypes = "Enumeration"},
    {"Enumeration", "java.util"},
    {NULL},
};
