/* Lists that hold nothing themselves, and show another list or a map as it is now. */
#include "runtime.h"

struct View {
    VrGroovy *groovy;
    ViewKind kind;
    VrValue base; /* a map, or a list that is no view */
    /* These are for a part. */
    size_t from, count;
    size_t resizes;   /* of the base, when the part last knew its place in it */
    View *outer;      /* the part that it was taken from */
    size_t *position; /* an iterator's */
};

static View *view_of(VrValue list)
{
    return list.kind == VR_VALUE_LIST ? ((const List *)list.pointer)->view : NULL;
}

ViewKind vr_view_kind(VrValue list)
{
    return view_of(list) ? view_of(list)->kind : VIEW_NONE;
}

bool vr_is_view_of_map(VrValue list)
{
    return view_of(list) && view_of(list)->base.kind == VR_VALUE_MAP;
}

VrValue vr_view_base(VrValue list)
{
    return view_of(list) ? view_of(list)->base : list;
}

static VrValue list_showing(VrGroovy *groovy, View *view, Type type, bool frozen)
{
    VrValue list = as_type(vr_list_new(groovy), type);
    *(List *)list.pointer = (List){.view = view, .frozen = frozen};
    return list;
}

VrValue vr_view_new(VrGroovy *groovy, ViewKind kind, Type type, VrValue of)
{
    View *view = vr_groovy_alloc(groovy, sizeof *view);
    *view = (View){groovy, kind, vr_view_base(of)};
    return list_showing(groovy, view, type, vr_is_frozen(of));
}

VrValue vr_view_immutable(VrGroovy *groovy, VrValue list)
{
    if (list.kind == VR_VALUE_RANGE)
        return list;
    Type type = list.variant == TYPE_SET ? TYPE_SET : TYPE_LIST;
    return list_showing(groovy, view_of(list) ?: view_of(vr_view_new(groovy, VIEW_WHOLE, type, list)), type,
                        true);
}

VrValue vr_view_part(VrGroovy *groovy, VrValue list, size_t from, size_t to)
{
    VrValue part = vr_view_new(groovy, VIEW_PART, TYPE_LIST, list);
    View *view = view_of(part);
    view->outer = vr_view_kind(list) == VIEW_PART ? view_of(list) : NULL;
    view->from = from + (view->outer ? view->outer->from : 0);
    view->count = to - from;
    view->resizes = ((const List *)view->base.pointer)->resizes;
    return part;
}

VrValue vr_view_rest(VrGroovy *groovy, VrValue list, size_t *position)
{
    VrValue rest = vr_view_new(groovy, VIEW_REST, TYPE_LIST, list);
    view_of(rest)->from = *position;
    view_of(rest)->position = position;
    return rest;
}

/* Where Java throws ConcurrentModificationException. Reading a size cannot throw, so this halts. */
static bool is_in_place(const View *view)
{
    if (view->kind != VIEW_PART || view->resizes == ((const List *)view->base.pointer)->resizes)
        return true;
    vr_groovy_halt(view->groovy, "using a subList() after its list has grown or shrunk is not supported; "
                                 "copy it first with toList()");
    return false;
}

size_t vr_view_size(const View *view)
{
    if (view->kind == VIEW_PART)
        return is_in_place(view) ? view->count : 0;
    if (view->kind == VIEW_REST)
        return vr_list_size(view->base) - view->from;
    return view->kind == VIEW_WHOLE ? vr_list_size(view->base) : vr_map_size(view->base);
}

VrValue *vr_list_items(VrValue list)
{
    if (vr_is_view_of_map(list))
        return NULL;
    VrValue *items = ((const List *)vr_view_base(list).pointer)->items;
    return items && view_of(list) ? items + view_of(list)->from : items;
}

VrValue vr_view_at(const View *view, size_t index)
{
    switch (view->kind) {
    case VIEW_KEYS:
        return vr_map_key_at(view->base, index);
    case VIEW_VALUES:
        return vr_map_value_at(view->base, index);
    case VIEW_ENTRIES:
        return vr_map_entry_at(view->groovy, view->base, index);
    case VIEW_REST:
        *view->position = MAX(*view->position, view->from + index + 1);
        return vr_list_at(view->groovy, view->base, view->from + index);
    default:
        return vr_list_at(view->groovy, view->base, view->from + index);
    }
}

/* A part follows a change that was made through it, and so do those that it was taken from. */
static void follow_resize(View *view, size_t base_size_before)
{
    const List *base = view->base.pointer;
    for (; view && vr_groovy_spend(view->groovy, 1); view = view->outer) {
        view->count = view->count + base->count - base_size_before;
        view->resizes = base->resizes;
    }
}

void vr_view_insert(View *view, size_t index, VrValue item)
{
    if (!is_in_place(view))
        return;
    size_t before = vr_list_size(view->base);
    vr_list_insert(view->groovy, view->base, view->from + index, item);
    follow_resize(view, before);
}

VrValue vr_view_remove(View *view, size_t index)
{
    if (view->base.kind == VR_VALUE_MAP)
        return vr_map_remove(view->groovy, view->base, vr_map_key_at(view->base, index));
    size_t before = vr_list_size(view->base);
    VrValue item = vr_list_remove(view->groovy, view->base, view->from + index);
    follow_resize(view, before);
    return item;
}
