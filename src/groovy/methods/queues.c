/* What queues, stacks, and sorted sets and maps have besides. */
#include "tables.h"

enum {
    AT_END = 1,
    REMOVES = 2,
    THROWS = 4, /* if it is empty */
    ANSWERS = 8 /* true, for an addition */
};

static VrValue end_item(VrGroovy *groovy, const Call *call)
{
    size_t size = vr_list_size(call->self), index = call->variant & AT_END ? size - 1 : 0;
    if (!size && call->variant & THROWS)
        return vr_throw(groovy,
                        vr_is_a(call->self, "Stack") ? "EmptyStackException" : "NoSuchElementException",
                        "the %s is empty", vr_value_class(call->self));
    return size && call->variant & REMOVES
               ? vr_list_remove(groovy, TRY(vr_changeable(groovy, call->self, true)), index)
               : vr_list_at(groovy, call->self, index);
}

/* On a List, Groovy's own push() and pop() hide these. */
static VrValue pop_first(VrGroovy *groovy, const Call *call)
{
    return vr_is_a(call->self, "List") ? VR_MISSING : end_item(groovy, call);
}

static VrValue add_at_end(VrGroovy *groovy, const Call *call)
{
    vr_list_insert(groovy, call->self, call->variant & AT_END ? vr_list_size(call->self) : 0, call->at[0]);
    return call->variant & ANSWERS ? vr_value_boolean(true) : VR_NULL;
}

static VrValue push_first(VrGroovy *groovy, const Call *call)
{
    return vr_is_a(call->self, "List") ? VR_MISSING : add_at_end(groovy, call);
}

const Method vr_deque_methods[] = {
    {"offer", "o", add_at_end, AT_END | ANSWERS},
    {"offerLast", "o", add_at_end, AT_END | ANSWERS},
    {"offerFirst", "o", add_at_end, ANSWERS},
    {"addLast", "o", add_at_end, AT_END},
    {"addFirst", "o", add_at_end},
    {"push", "o", push_first},
    {"peek", "", end_item},
    {"peekFirst", "", end_item},
    {"peekLast", "", end_item, AT_END},
    {"element", "", end_item, THROWS},
    {"getFirst", "", end_item, THROWS},
    {"getLast", "", end_item, AT_END | THROWS},
    {"poll", "", end_item, REMOVES},
    {"pollFirst", "", end_item, REMOVES},
    {"pollLast", "", end_item, AT_END | REMOVES},
    {"pop", "", pop_first, REMOVES | THROWS},
    {"remove", "", end_item, REMOVES | THROWS},
    {"removeFirst", "", end_item, REMOVES | THROWS},
    {"removeLast", "", end_item, AT_END | REMOVES | THROWS},
    {NULL},
};

static VrValue push(VrGroovy *groovy, const Call *call)
{
    vr_list_add(groovy, call->self, call->at[0]);
    return call->at[0];
}

static VrValue is_empty(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(!vr_list_size(call->self));
}

const Method vr_stack_methods[] = {
    {"push", "o", push},
    {"peek", "", end_item, AT_END | THROWS},
    {"pop", "", end_item, AT_END | REMOVES | THROWS},
    {"empty", "", is_empty},
    {NULL},
};

enum {
    FIRST,
    LAST,
    LOWER,
    FLOOR,
    CEILING,
    HIGHER,
    PLACES = 7,
    OF_SET = 8,
    AS_ENTRY = 16,
    POLLS = 32,
};

static VrValue neighbour(VrGroovy *groovy, const Call *call)
{
    if ((call->self.kind != VR_VALUE_MAP) != !!(call->variant & OF_SET))
        return VR_MISSING;
    VrValue map = call->variant & OF_SET ? vr_set_members(call->self) : call->self;
    bool is_there = false;
    size_t rank = call->count ? vr_map_rank(map, call->at[0], &is_there) : 0, size = vr_map_size(map);
    size_t index =
        (size_t[]){0, size - 1, rank - 1, rank - !is_there, rank, rank + is_there}[call->variant & PLACES];
    if (index >= size)
        return call->variant > LAST ? VR_NULL
                                    : vr_throw(groovy, "NoSuchElementException", "the map is empty");
    VrValue key = vr_map_key_at(map, index);
    VrValue found = call->variant & AS_ENTRY ? vr_map_entry_at(groovy, map, index) : key;
    if (call->variant & POLLS)
        vr_map_remove(groovy, TRY(vr_changeable(groovy, map, true)), key);
    return found;
}

const Method vr_sorted_methods[] = {
    {"firstKey", "", neighbour, FIRST},
    {"lastKey", "", neighbour, LAST},
    {"lowerKey", "o", neighbour, LOWER},
    {"floorKey", "o", neighbour, FLOOR},
    {"ceilingKey", "o", neighbour, CEILING},
    {"higherKey", "o", neighbour, HIGHER},
    {"firstEntry", "", neighbour, AS_ENTRY | FIRST},
    {"lastEntry", "", neighbour, AS_ENTRY | LAST},
    {"lowerEntry", "o", neighbour, AS_ENTRY | LOWER},
    {"floorEntry", "o", neighbour, AS_ENTRY | FLOOR},
    {"ceilingEntry", "o", neighbour, AS_ENTRY | CEILING},
    {"higherEntry", "o", neighbour, AS_ENTRY | HIGHER},
    {"pollFirstEntry", "", neighbour, AS_ENTRY | POLLS | FIRST},
    {"pollLastEntry", "", neighbour, AS_ENTRY | POLLS | LAST},
    {"lower", "o", neighbour, OF_SET | LOWER},
    {"floor", "o", neighbour, OF_SET | FLOOR},
    {"ceiling", "o", neighbour, OF_SET | CEILING},
    {"higher", "o", neighbour, OF_SET | HIGHER},
    {"pollFirst", "", neighbour, OF_SET | POLLS | FIRST},
    {"pollLast", "", neighbour, OF_SET | POLLS | LAST},
    {NULL},
};
