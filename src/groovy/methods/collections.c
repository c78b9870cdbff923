/* The classes of collections, and Arrays and Collections. */
#include "tables.h"

static VrValue construct(VrGroovy *groovy, const Call *call)
{
    const Class *class = vr_class_row(call->self);
    VrValue given = call->at[0];
    if (given.kind == VR_VALUE_CLOSURE || given.kind == VR_VALUE_OBJECT)
        return class->ordering == ORDER_SORTED ? vr_collection_new(groovy, class, given) : VR_MISSING;
    if (call->count && given.kind != VR_VALUE_INTEGER)
        return (given.kind == VR_VALUE_MAP) == (class->made == TYPE_MAP) && given.variant != TYPE_ARRAY
                   ? vr_collection_copy(groovy, class, given)
                   : VR_MISSING;
    if (given.integer < 0)
        return vr_throw(groovy, "IllegalArgumentException", "Illegal Capacity: %" PRId64, given.integer);
    VrValue collection = vr_collection_new(groovy, class, VR_NULL);
    if (call->count && class->made != TYPE_LIST)
        vr_map_presize(class->made == TYPE_MAP ? collection : vr_set_members(collection),
                       MIN(given.integer, INT32_MAX));
    return collection;
}

static VrValue new_key_set(VrGroovy *groovy, const Call *call)
{
    return vr_class_row(call->self)->ordering == ORDER_CONCURRENT
               ? vr_collection_named(groovy, "ConcurrentHashMap.KeySetView")
               : VR_MISSING;
}

static const Method constructors[] = {
    {"new", "|i", construct}, {"new", "l", construct},        {"new", "m", construct},
    {"new", "k", construct},  {"newKeySet", "", new_key_set}, {NULL},
};

static VrValue frozen(VrGroovy *groovy, VrValue collection)
{
    return vr_invoke_named(groovy, collection, "asImmutable", NULL, 0);
}

/* The variant is its type. */
static VrValue fixed_collection(VrGroovy *groovy, const Call *call)
{
    if (call->variant != TYPE_MAP)
        return frozen(groovy, vr_list_of(groovy, call->variant, call->at, call->count));
    VrValue map = vr_map_new(groovy);
    if (call->count)
        vr_map_set(groovy, map, call->at[0], call->at[1]);
    return frozen(groovy, map);
}

static VrValue list_of(VrGroovy *groovy, const Call *call)
{
    bool is_array = call->count == 1 && call->at[0].variant == TYPE_ARRAY;
    return vr_view_new(groovy, VIEW_WHOLE, TYPE_LIST,
                       is_array ? call->at[0] : vr_list_of(groovy, TYPE_ARRAY, call->at, call->count));
}

static VrValue array_text(VrGroovy *groovy, const Call *call)
{
    return vr_java_string_of(groovy, call->at[0]);
}

static VrValue copy_range(VrGroovy *groovy, const Call *call)
{
    int64_t from = call->count > 2 ? call->at[1].integer : 0, to = last_argument(call).integer;
    TRY(vr_list_index(groovy, vr_value_integer(from), vr_list_size(call->at[0]) + 1));
    if (from > to)
        return vr_throw(groovy, "IllegalArgumentException", "%" PRId64 " > %" PRId64, from, to);
    if (to > (int64_t)vr_list_size(call->at[0]))
        return vr_unsupported(groovy, "padding a copy of an array");
    return vr_list_copy(groovy, TYPE_ARRAY, vr_view_part(groovy, call->at[0], from, to));
}

static VrValue sort(VrGroovy *groovy, const Call *call)
{
    if (call->at[0].variant == TYPE_SET)
        return VR_MISSING;
    VrValue sorted = TRY(vr_sorted_as_java(groovy, call->at[0], call->at[1]));
    vr_list_replace(groovy, TRY(vr_changeable(groovy, call->at[0], false)), sorted);
    return VR_NULL;
}

static VrValue are_equal(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(vr_value_equals(groovy, call->at[0], call->at[1]));
}

enum {
    STREAM,
    DISJOINT,
    SWAP,
    ADD_ALL,
    AS_IMMUTABLE,
    AS_SYNCHRONIZED
};

/* For one that does what a method of its first argument does. */
static VrValue forward(VrGroovy *groovy, const Call *call)
{
    static const char *const names[] = {"stream", "disjoint",    "swap",
                                        "addAll", "asImmutable", "asSynchronized"};
    VrValue result =
        TRY(vr_invoke_named(groovy, call->at[0], names[call->variant], call->at + 1, call->count - 1));
    return call->variant == SWAP ? VR_NULL : result;
}

static const Method arrays_statics[] = {
    {"asList", "*", list_of},
    {"toString", "a", array_text},
    {"sort", "a|k", sort},
    {"equals", "aa", are_equal},
    {"copyOfRange", "aii", copy_range},
    {"copyOf", "ai", copy_range},
    {"stream", "a", forward, STREAM},
    {NULL},
};

static VrValue reverse(VrGroovy *groovy, const Call *call)
{
    TRY(vr_invoke_named(groovy, call->at[0], "reverse", (VrValue[]){vr_value_boolean(true)}, 1));
    return VR_NULL;
}

static VrValue shuffle(VrGroovy *groovy, const Call *call)
{
    if (call->at[0].variant == TYPE_SET || (call->count > 1 && !vr_is_a(call->at[1], "Random")))
        return VR_MISSING;
    VrValue random =
        call->count > 1 ? call->at[1] : vr_invoke_named(groovy, vr_class_named("Random"), "new", NULL, 0);
    for (size_t left = vr_list_size(TRY(vr_changeable(groovy, call->at[0], false))); left > 1; left--) {
        VrValue places[] = {vr_value_integer((int64_t)left), vr_value_integer((int64_t)left - 1)};
        places[0] = TRY(vr_invoke_named(groovy, random, "nextInt", places, 1));
        TRY(vr_invoke_named(groovy, call->at[0], "swap", places, 2));
    }
    return VR_NULL;
}

/* The variant is the sign of a comparison that a better item wins. */
static VrValue extreme(VrGroovy *groovy, const Call *call)
{
    VrValue item, best = TRY(vr_invoke_named(groovy, call->at[0], "first", NULL, 0));
    vr_list_foreach (groovy, call->at[0], i, item)
        if (i && TRY(vr_compare_as_java(groovy, call->at[1], item, best)).integer * call->variant > 0)
            best = item;
    return best;
}

static VrValue frequency(VrGroovy *groovy, const Call *call)
{
    VrValue item;
    int64_t count = 0;
    vr_list_foreach (groovy, call->at[0], i, item)
        count += vr_value_equals(groovy, call->at[1], item);
    return vr_value_integer(count);
}

static VrValue copies(VrGroovy *groovy, const Call *call)
{
    VrValue one = vr_list_of(groovy, TYPE_LIST, call->at + 1, 1);
    return frozen(groovy, TRY(vr_collection_operate(groovy, "*", one, call->at[0])));
}

static const Method collections_statics[] = {
    {"sort", "l|k", sort},
    {"reverse", "l", reverse},
    {"shuffle", "l|o", shuffle},
    {"max", "l|k", extreme, 1},
    {"min", "l|k", extreme, -1},
    {"frequency", "lo", frequency},
    {"nCopies", "io", copies},
    {"reverseOrder", "|k", vr_reverse_order},
    {"disjoint", "ll", forward, DISJOINT},
    {"swap", "lii", forward, SWAP},
    {"addAll", "l*", forward, ADD_ALL},
    {"unmodifiableList", "l", forward, AS_IMMUTABLE},
    {"unmodifiableSet", "l", forward, AS_IMMUTABLE},
    {"unmodifiableCollection", "l", forward, AS_IMMUTABLE},
    {"unmodifiableMap", "m", forward, AS_IMMUTABLE},
    {"synchronizedList", "l", forward, AS_SYNCHRONIZED},
    {"synchronizedSet", "l", forward, AS_SYNCHRONIZED},
    {"synchronizedMap", "m", forward, AS_SYNCHRONIZED},
    {"emptyList", "", fixed_collection, TYPE_LIST},
    {"emptySet", "", fixed_collection, TYPE_SET},
    {"emptyMap", "", fixed_collection, TYPE_MAP},
    {"EMPTY_LIST", NULL, fixed_collection, TYPE_LIST},
    {"EMPTY_SET", NULL, fixed_collection, TYPE_SET},
    {"EMPTY_MAP", NULL, fixed_collection, TYPE_MAP},
    {"singletonList", "o", fixed_collection, TYPE_LIST},
    {"singleton", "o", fixed_collection, TYPE_SET},
    {"singletonMap", "oo", fixed_collection, TYPE_MAP},
    {NULL},
};

static VrValue new_tuple(VrGroovy *groovy, const Call *call)
{
    VrValue tuple = vr_collection_copy(groovy, vr_class_row(call->self),
                                       vr_list_of(groovy, TYPE_LIST, call->at, call->count));
    ((List *)tuple.pointer)->frozen = true;
    return tuple;
}

static VrValue new_entry(VrGroovy *groovy, const Call *call)
{
    VrValue map = vr_map_new(groovy);
    vr_map_set(groovy, map, call->at[0], call->at[1]);
    return vr_map_size(map) ? vr_map_entry_at(groovy, map, 0) : groovy->halted;
}

static const Method tuple_statics[] = {{"new", "*", new_tuple}, {NULL}};
static const Method pair_statics[] = {{"new", "oo", new_tuple}, {NULL}};
static const Method entry_statics[] = {{"new", "oo", new_entry}, {NULL}};

#define LISTS (ONLY(TYPE_LIST) | ONLY(TYPE_RANGE))
#define CONCURRENT "java.util.concurrent"

const Class vr_collection_classes[] = {
    {"Iterable", "java.lang", LISTS | ONLY(TYPE_SET)},
    {"Collection", "java.util", LISTS | ONLY(TYPE_SET), TYPE_LIST},
    {"List", "java.util", ONLY(TYPE_RANGE), TYPE_LIST},
    {"Queue", "java.util", 0, TYPE_LIST},
    {"Deque", "java.util", 0, TYPE_LIST},
    {"ArrayList", "java.util", 0, TYPE_LIST, constructors, "List"},
    {"LinkedList", "java.util", 0, TYPE_LIST, constructors, "List Queue Deque"},
    {"ArrayDeque", "java.util", 0, TYPE_LIST, constructors, "Queue Deque"},
    {"Vector", "java.util", 0, TYPE_LIST, constructors, "List"},
    {"Stack", "java.util", 0, TYPE_LIST, constructors, "List Vector"},
    {"CopyOnWriteArrayList", CONCURRENT, 0, TYPE_LIST, constructors, "List"},
    {"ConcurrentLinkedQueue", CONCURRENT, 0, TYPE_LIST, constructors, "Queue"},
    {"ConcurrentLinkedDeque", CONCURRENT, 0, TYPE_LIST, constructors, "Queue Deque"},
    {"Tuple", "groovy.lang", 0, TYPE_LIST, tuple_statics, "List"},
    {"Tuple2", "groovy.lang", 0, TYPE_LIST, pair_statics, "List"},
    {"Range", "groovy.lang", ONLY(TYPE_RANGE), TYPE_RANGE},
    {"IntRange", "groovy.lang", ONLY(TYPE_RANGE), TYPE_RANGE},
    {"Set", "java.util", ONLY(TYPE_SET), TYPE_SET},
    {"SortedSet", "java.util", 0, TYPE_SET},
    {"HashSet", "java.util", 0, TYPE_SET, constructors, .ordering = ORDER_HASHED},
    {"LinkedHashSet", "java.util", 0, TYPE_SET, constructors, "HashSet"},
    {"TreeSet", "java.util", 0, TYPE_SET, constructors, "SortedSet", .ordering = ORDER_SORTED},
    {"CopyOnWriteArraySet", CONCURRENT, 0, TYPE_SET, constructors},
    {"ConcurrentSkipListSet", CONCURRENT, 0, TYPE_SET, constructors, "SortedSet", .ordering = ORDER_SORTED},
    {"ConcurrentHashMap.KeySetView", CONCURRENT, 0, TYPE_SET, .ordering = ORDER_CONCURRENT},
    {"Map", "java.util", ONLY(TYPE_MAP), TYPE_MAP},
    {"SortedMap", "java.util", 0, TYPE_MAP},
    {"ConcurrentMap", CONCURRENT, 0, TYPE_MAP},
    {"HashMap", "java.util", 0, TYPE_MAP, constructors, .ordering = ORDER_HASHED},
    {"LinkedHashMap", "java.util", 0, TYPE_MAP, constructors, "HashMap"},
    {"TreeMap", "java.util", 0, TYPE_MAP, constructors, "SortedMap", .ordering = ORDER_SORTED},
    {"ConcurrentHashMap", CONCURRENT, 0, TYPE_MAP, constructors, "ConcurrentMap",
     .ordering = ORDER_CONCURRENT},
    {"ConcurrentSkipListMap", CONCURRENT, 0, TYPE_MAP, constructors, "ConcurrentMap SortedMap",
     .ordering = ORDER_SORTED},
    {"Properties", "java.util", 0, TYPE_MAP, (const Method[]){{"new", "", construct}, {NULL}},
     .ordering = ORDER_CONCURRENT},
    {"Map.Entry", "java.util", ONLY(TYPE_ENTRY), TYPE_ENTRY},
    {"MapEntry", "groovy.util", 0, TYPE_ENTRY, entry_statics},
    {"AbstractMap.SimpleEntry", "java.util", 0, TYPE_ENTRY, entry_statics},
    {"Arrays", "java.util", .statics = arrays_statics},
    {"Collections", "java.util", .statics = collections_statics},
    {NULL},
};
