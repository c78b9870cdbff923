#include <sys/mman.h>
#include <ucontext.h>

#include "heap.h"

#if WITH_ASAN
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(saved, bottom, size) ((void)(saved))
#define __sanitizer_finish_switch_fiber(saved, bottom, size) ((void)(saved))
#define __asan_unpoison_memory_region(start, size) ((void)0)
#define __asan_get_current_fake_stack() NULL
#endif

#define GUARD_SIZE ((size_t)64 << 10)

typedef struct {
    ucontext_t own, resumer;
    const void *resumer_stack; /* for ASan */
    size_t resumer_stack_size;
    const char *deepest; /* of its stack, when it last stopped running */
    void *fake_stack;    /* where ASan may keep its locals */
} Contexts;

struct VrFiber {
    VrGroovy *groovy;
    VrFiberFunction function;
    void *data;
    char *mapping; /* the guard, then the stack */
    Contexts *contexts;
    Thread thread;
    VrValue result, halted;
    bool is_running, is_finished;
};

/* makecontext() passes only ints. */
static _Thread_local VrFiber *starting;

static void run(void)
{
    VrFiber *fiber = starting;
    Contexts *contexts = fiber->contexts;
    __sanitizer_finish_switch_fiber(NULL, &contexts->resumer_stack, &contexts->resumer_stack_size);
    fiber->result = fiber->function(fiber->groovy, fiber->data);
    fiber->is_finished = true;
    __sanitizer_start_switch_fiber(NULL, contexts->resumer_stack, contexts->resumer_stack_size);
    setcontext(&contexts->resumer);
}

static void prepare(ucontext_t *context, char *stack)
{
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    makecontext(context, run, 0);
}

VrFiber *vr_fiber_new(VrGroovy *groovy, VrFiberFunction function, void *data)
{
    if (g_hash_table_size(groovy->fibers) >= VR_GROOVY_MAX_FIBERS) {
        vr_groovy_halt(groovy, "more than %d branches are running at once", VR_GROOVY_MAX_FIBERS);
        return NULL;
    }
    char *mapping = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED || mprotect(mapping, GUARD_SIZE, PROT_NONE) < 0) {
        if (mapping != MAP_FAILED)
            munmap(mapping, GUARD_SIZE + STACK_SIZE);
        vr_groovy_halt(groovy, "there is no memory for another branch");
        return NULL;
    }
    VrFiber *fiber = vr_groovy_alloc(groovy, sizeof *fiber);
    *fiber = (VrFiber){groovy, function, data, mapping, g_new0(Contexts, 1), groovy->thread};
    fiber->thread.stack_floor = (uintptr_t)mapping + GUARD_SIZE + STACK_RESERVE;
    prepare(&fiber->contexts->own, mapping + GUARD_SIZE);
    g_hash_table_add(groovy->fibers, fiber);
    return fiber;
}

void vr_fiber_discard(void *data)
{
    VrFiber *fiber = data;
    __asan_unpoison_memory_region(fiber->mapping + GUARD_SIZE, STACK_SIZE);
    munmap(fiber->mapping, GUARD_SIZE + STACK_SIZE);
    g_clear_pointer(&fiber->contexts, g_free);
}

/* ASan's swapcontext() warns, and forgets what it knew of the stack. */
static void swap(ucontext_t *from, const ucontext_t *to)
{
    volatile bool has_left = false;
    getcontext(from);
    if (has_left)
        return;
    has_left = true;
    setcontext(to);
}

__attribute__((noinline)) static void note_depth(const VrFiber *fiber)
{
    fiber->contexts->deepest = __builtin_frame_address(0);
    fiber->contexts->fake_stack = __asan_get_current_fake_stack();
}

__attribute__((no_sanitize_address)) static void scan_stack(Heap *heap, const Contexts *contexts,
                                                            const char *from, const char *to)
{
    vr_heap_scan(heap, from, to);
#if WITH_ASAN
    void *start, *end;
    for (void *const *word = (void *const *)from; contexts->fake_stack && (const char *)word < to; word++)
        if (__asan_addr_is_in_fake_stack(contexts->fake_stack, *word, &start, &end))
            vr_heap_scan(heap, start, end);
#endif
}

static void scan_fiber(void *data, void *unused, void *heap)
{
    const VrFiber *fiber = data;
    const Contexts *contexts = fiber->contexts;
    vr_heap_scan(heap, &data, &data + 1);
    /* The contexts have the registers. */
    scan_stack(heap, contexts, (const char *)contexts, (const char *)&contexts->resumer_stack);
    if (contexts->deepest)
        scan_stack(heap, contexts, contexts->deepest, fiber->mapping + GUARD_SIZE + STACK_SIZE);
}

void vr_fibers_scan(VrGroovy *groovy)
{
    __builtin_unwind_init(); /* puts the registers on the stack */
    note_depth(groovy->fiber);
    g_hash_table_foreach(groovy->fibers, scan_fiber, groovy->heap);
    __asm__ volatile(""); /* or a tail call would take them off again */
}

void vr_fiber_resume(VrFiber *fiber)
{
    g_assert(!fiber->is_running && !fiber->is_finished);
    VrGroovy *groovy = fiber->groovy;
    VrFiber *resumer = groovy->fiber;
    Thread thread = groovy->thread;
    VrValue halted = groovy->halted;
    void *saved = NULL;

    if (resumer)
        note_depth(resumer);
    groovy->halted = vr_thrown(fiber->halted) ? fiber->halted : groovy->final_halt;
    groovy->fiber = starting = fiber;
    groovy->thread = fiber->thread;
    fiber->is_running = true;
    __sanitizer_start_switch_fiber(&saved, fiber->mapping + GUARD_SIZE, STACK_SIZE);
    swap(&fiber->contexts->resumer, &fiber->contexts->own);
    __sanitizer_finish_switch_fiber(saved, NULL, NULL);
    fiber->is_running = false;
    fiber->thread = groovy->thread;
    fiber->halted = groovy->halted;
    groovy->thread = thread;
    groovy->halted = halted;
    groovy->fiber = resumer;
    if (fiber->is_finished)
        g_hash_table_remove(groovy->fibers, fiber);
}

void vr_fiber_suspend(VrGroovy *groovy)
{
    g_assert(groovy->fiber);
    Contexts *contexts = groovy->fiber->contexts;
    void *saved = NULL;

    groovy->steps = 0;
    note_depth(groovy->fiber);
    __sanitizer_start_switch_fiber(&saved, contexts->resumer_stack, contexts->resumer_stack_size);
    swap(&contexts->own, &contexts->resumer);
    __sanitizer_finish_switch_fiber(saved, &contexts->resumer_stack, &contexts->resumer_stack_size);
}

VrFiber *vr_fiber_current(const VrGroovy *groovy)
{
    return groovy->fiber;
}

bool vr_fiber_finished(const VrFiber *fiber)
{
    return fiber->is_finished;
}

VrValue vr_fiber_result(const VrFiber *fiber)
{
    return fiber->result;
}
