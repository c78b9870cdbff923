#include "heap.h"

VrValue vr_groovy_halt(VrGroovy *groovy, const char *format, ...)
{
    if (!is_null(groovy->halted))
        return groovy->halted;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    groovy->halted = VR_MISSING; /* making the exception takes memory, too */
    groovy->halted = vr_throw(groovy, "LimitError", "%s", message);
    groovy->steps = 0;
    if (++groovy->halts == VR_GROOVY_MAX_HALTS)
        groovy->final_halt = groovy->halted;
    return groovy->halted;
}

VrValue vr_groovy_reprieve(VrGroovy *groovy)
{
    VrValue halt = groovy->halted;
    groovy->halted = groovy->final_halt;
    return halt;
}

void vr_groovy_end_reprieve(VrGroovy *groovy, VrValue halt)
{
    if (vr_thrown(halt))
        groovy->halted = halt;
}

bool vr_groovy_spend(VrGroovy *groovy, size_t steps)
{
    groovy->steps += steps;
    if (groovy->steps > VR_GROOVY_MAX_STEPS)
        vr_groovy_halt(groovy,
                       "the script has done more than %d operations without waiting for a step; "
                       "look for an endless loop or a slow regular expression",
                       VR_GROOVY_MAX_STEPS);
    return is_null(groovy->halted);
}

bool vr_groovy_may_nest(VrGroovy *groovy, unsigned depth)
{
    if (depth > VR_GROOVY_MAX_VALUE_DEPTH)
        vr_groovy_halt(groovy, "a list or map contains itself, or is nested more than %d deep",
                       VR_GROOVY_MAX_VALUE_DEPTH);
    else if ((uintptr_t)__builtin_frame_address(0) < groovy->thread.stack_floor)
        vr_groovy_halt(groovy, "calls and expressions are nested too deep");
    vr_heap_poll(groovy);
    return vr_groovy_spend(groovy, 1);
}

void vr_groovy_defer(VrGroovy *groovy, VrValue thrown)
{
    if (!vr_thrown(groovy->thread.deferred))
        groovy->thread.deferred = thrown;
}

uint64_t vr_groovy_random(VrGroovy *groovy)
{
    return groovy->host->random ? groovy->host->random(groovy) : 0;
}

int64_t vr_groovy_now(VrGroovy *groovy)
{
    return groovy->host->now ? groovy->host->now(groovy) : 0;
}

VrGroovy *vr_groovy_new(const VrGroovyHost *host, void *data)
{
    VrGroovy *groovy = g_new0(VrGroovy, 1);
    groovy->host = host;
    groovy->data = data;
    groovy->heap = vr_heap_new();
    groovy->thread.stack_floor = (uintptr_t)__builtin_frame_address(0) - (STACK_SIZE - STACK_RESERVE);
    groovy->fibers = g_hash_table_new_full(NULL, NULL, vr_fiber_discard, NULL);
    groovy->literals = g_hash_table_new(NULL, NULL);
    groovy->trees = g_ptr_array_new_with_free_func((GDestroyNotify)vr_syntax_tree_free);
    groovy->binding = vr_map_new(groovy);
    return groovy;
}

void vr_groovy_free(VrGroovy *groovy)
{
    if (!groovy)
        return;
    g_hash_table_unref(groovy->fibers);
    g_hash_table_unref(groovy->literals);
    g_ptr_array_unref(groovy->trees);
    vr_heap_free(groovy->heap);
    g_free(groovy);
}

void *vr_groovy_data(const VrGroovy *groovy)
{
    return groovy->data;
}

VrValue vr_groovy_binding(VrGroovy *groovy)
{
    return groovy->binding;
}

VrValue vr_groovy_halted(const VrGroovy *groovy)
{
    return groovy->halted;
}
