/* Streams. As in Java, each item goes through every stage before the next begins. */
#include "groovy/methods/tables.h"

typedef enum {
    FILTER,
    MAP,
    PEEK,
    DISTINCT,
    LIMIT,
    SKIP,
    SORTED,
    FLAT_MAP,
    SOURCE,
} StageKind;

typedef struct Stage {
    const Class *class;
    StageKind kind;
    struct Stage *upstream, *inner;
    VrValue argument, items;
    int64_t count; /* of the items that it has taken */
    bool is_used;
} Stage;

static VrValue pull(VrGroovy *groovy, Stage *stage);

static VrValue drain(VrGroovy *groovy, Stage *stage)
{
    VrValue all = vr_list_new(groovy);
    for (VrValue item; !is_missing(item = TRY(pull(groovy, stage)));)
        vr_list_add(groovy, all, item);
    return all;
}

/* What becomes of one item, or VR_MISSING if it is dropped. */
static VrValue pass(VrGroovy *groovy, Stage *stage, VrValue item)
{
    bool is_seen = stage->kind == DISTINCT && vr_list_has(groovy, stage->items, item);
    if (stage->kind == DISTINCT)
        vr_list_add(groovy, stage->items, item);
    if (stage->argument.kind != VR_VALUE_CLOSURE)
        return is_seen || (stage->count++ < stage->argument.integer && stage->kind == SKIP) ? VR_MISSING
                                                                                            : item;
    VrValue result = TRY(vr_closure_call(groovy, stage->argument, &item, 1));
    if (stage->kind == FLAT_MAP && !is_null(result) && !vr_is_a(result, "Stream"))
        return vr_throw(groovy, "ClassCastException", "flatMap's closure gave %s, and not a stream",
                        vr_value_class(result));
    if (stage->kind == FLAT_MAP)
        stage->inner = result.pointer;
    return stage->kind == MAP                                                         ? result
           : stage->kind == PEEK || (stage->kind == FILTER && vr_value_truth(result)) ? item
                                                                                      : VR_MISSING;
}

/* The next item, or VR_MISSING. */
static VrValue pull(VrGroovy *groovy, Stage *stage)
{
    if (stage->kind == SORTED && is_null(stage->items))
        stage->items = TRY(vr_sorted_as_java(groovy, TRY(drain(groovy, stage->upstream)), stage->argument));
    while (vr_groovy_may_nest(groovy, 0)) {
        if (stage->kind == SORTED || stage->kind == SOURCE)
            return (size_t)stage->count < vr_list_size(stage->items)
                       ? vr_list_at(groovy, stage->items, stage->count++)
                       : VR_MISSING;
        VrValue item = stage->inner ? TRY(pull(groovy, stage->inner)) : VR_MISSING;
        if (!is_missing(item) || (stage->kind == LIMIT && stage->count >= stage->argument.integer))
            return item;
        item = TRY(pull(groovy, stage->upstream));
        if (is_missing(item) || !is_missing(item = TRY(pass(groovy, stage, item))))
            return item;
    }
    return groovy->halted;
}

static VrValue use_once(VrGroovy *groovy, VrValue stream)
{
    Stage *stage = stream.pointer;
    if (stage->is_used)
        return vr_throw(groovy, "IllegalStateException", "stream has already been operated upon or closed");
    stage->is_used = true;
    return stream;
}

static VrValue add_stage(VrGroovy *groovy, const Call *call)
{
    Stage stage = {NULL, call->variant, TRY(use_once(groovy, call->self)).pointer, .argument = call->at[0]};
    if (call->variant == DISTINCT)
        stage.items = vr_list_of(groovy, TYPE_SET, NULL, 0);
    return vr_native_new(groovy, "Stream", stage);
}

static VrValue stream_of(VrGroovy *groovy, const Call *call)
{
    bool is_array = call->count == 1 && call->at[0].variant == TYPE_ARRAY;
    return vr_native_new(
        groovy, "Stream",
        (Stage){NULL, SOURCE,
                .items = is_array ? call->at[0] : vr_list_of(groovy, TYPE_LIST, call->at, call->count)});
}

enum {
    ANY,
    ALL,
    NONE,
    EACH
};

static VrValue visit(VrGroovy *groovy, const Call *call)
{
    Stage *stage = TRY(use_once(groovy, call->self)).pointer;
    for (VrValue item; !is_missing(item = TRY(pull(groovy, stage)));)
        if (vr_value_truth(TRY(vr_closure_call(groovy, call->at[0], &item, 1))) != (call->variant == ALL) &&
            call->variant != EACH)
            return vr_value_boolean(call->variant == ANY);
    return call->variant == EACH ? VR_NULL : vr_value_boolean(call->variant != ANY);
}

static VrValue find_first(VrGroovy *groovy, const Call *call)
{
    VrValue item = TRY(pull(groovy, TRY(use_once(groovy, call->self)).pointer));
    return is_null(item) ? vr_throw(groovy, "NullPointerException", "the first item is null")
                         : vr_optional_new(groovy, is_missing(item) ? VR_NULL : item);
}

enum {
    TO_LIST,
    TO_SET,
    JOINING,
    COUNTING,
    TO_FIXED_LIST
};

typedef struct {
    const Class *class;
    int kind;
    VrValue arguments[3];
} Collector;

static VrValue new_collector(VrGroovy *groovy, const Call *call)
{
    return vr_native_new(groovy, "Collector",
                         (Collector){NULL, call->variant, {call->at[0], call->at[1], call->at[2]}});
}

static VrValue collect(VrGroovy *groovy, const Call *call)
{
    if (call->count && !vr_is_a(call->at[0], "Collector"))
        return vr_unsupported(groovy, "collecting a stream with %s", vr_value_class(call->at[0]));
    const Collector *collector = call->count ? call->at[0].pointer : &(Collector){NULL, call->variant};
    VrValue all = TRY(drain(groovy, TRY(use_once(groovy, call->self)).pointer));
    if (collector->kind == COUNTING)
        return long_value((int64_t)vr_list_size(all));
    if (collector->kind == TO_SET) {
        VrValue set = vr_collection_named(groovy, "HashSet");
        vr_list_add_all(groovy, set, all);
        return set;
    }
    if (collector->kind != JOINING)
        return collector->kind == TO_LIST ? all : vr_view_immutable(groovy, all);
    const VrValue *around = collector->arguments;
    VrValue text = TRY(vr_invoke_named(groovy, all, "join", around, !is_null(around[0])));
    return is_null(around[2])
               ? text
               : vr_string_concat(groovy, TRY(vr_string_concat(groovy, around[1], text)), around[2]);
}

const Method vr_stream_methods[] = {
    {"filter", "c", add_stage, FILTER},
    {"map", "c", add_stage, MAP},
    {"flatMap", "c", add_stage, FLAT_MAP},
    {"peek", "c", add_stage, PEEK},
    {"distinct", "", add_stage, DISTINCT},
    {"sorted", "|k", add_stage, SORTED},
    {"limit", "i", add_stage, LIMIT},
    {"skip", "i", add_stage, SKIP},
    {"anyMatch", "c", visit, ANY},
    {"allMatch", "c", visit, ALL},
    {"noneMatch", "c", visit, NONE},
    {"forEach", "c", visit, EACH},
    {"findFirst", "", find_first},
    {"findAny", "", find_first},
    {"collect", "o", collect},
    {"toList", "", collect, TO_FIXED_LIST},
    {"count", "", collect, COUNTING},
    {NULL},
};

static VrValue rest_of(VrGroovy *groovy, VrValue self)
{
    VrValue all = drain(groovy, self.pointer);
    if (vr_thrown(all))
        vr_groovy_defer(groovy, all);
    return vr_thrown(all) ? vr_list_new(groovy) : all;
}

static const Method stream_statics[] = {{"of", "*", stream_of}, {NULL}};
static const Method collectors[] = {
    {"toList", "", new_collector, TO_LIST},    {"toSet", "", new_collector, TO_SET},
    {"joining", "|s", new_collector, JOINING}, {"joining", "sss", new_collector, JOINING},
    {"counting", "", new_collector, COUNTING}, {NULL},
};
static const Native native = {.items = rest_of};

const Class vr_stream_classes[] = {
    {"Stream", "java.util.stream", NATIVE = &native, .statics = stream_statics},
    {"Collector", "java.util.stream", NATIVE = &vr_plain_native},
    {"Collectors", "java.util.stream", .statics = collectors},
    {NULL},
};
