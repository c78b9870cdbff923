/* A conservative mark and sweep collector. Any word that points into a block keeps it, so C code needs no
 * bookkeeping, and nothing moves.
 *
 * A stack also holds stale words, which differ from one process to the next, and a replayed run must meet the
 * memory limit at the same place. So the limit is tested at fixed counts of bytes allocated, and against only
 * what is reachable without the stacks. */
#include "heap.h"

#if WITH_ASAN
#include <sanitizer/asan_interface.h>
#else
#define __asan_poison_memory_region(start, size) ((void)0)
#define __asan_unpoison_memory_region(start, size) ((void)0)
#endif

#define GRAIN 16
#define LARGEST_SHARED 512 /* a larger cell has a page of its own */
#define PAGE_BYTES 8192
#define LEAST_GARBAGE ((size_t)1 << 20)
#define MEASURE_EVERY (VR_GROOVY_MAX_MEMORY / 16)

/* It comes just before its block, so that a pointer to a block's end still falls in the same cell. */
typedef struct {
    uint32_t size;
    bool is_used, is_marked, is_held, has_pointers;
} Header;

typedef struct {
    uint32_t cell_size, count;
    Header first;
    char blocks[];
} Page;

G_STATIC_ASSERT(sizeof(Page) == GRAIN);

struct Heap {
    GPtrArray *pages; /* in order of address during a collection */
    GPtrArray *unscanned;
    void *unused[LARGEST_SHARED / GRAIN + 1]; /* for each size, a chain through the blocks' first words */
    size_t used, marked, scanned, collect_at;
    size_t outside; /* counted, but not ours to free */
    size_t since_measure, since_poll;
    GHashTable *identities; /* an address, and its number */
    uint32_t identity_count;
    bool is_stressed;
};

static Header *header_of(const void *block)
{
    return (Header *)block - 1;
}

static char *block_at(Page *page, size_t index)
{
    return page->blocks + index * page->cell_size;
}

static size_t cell_size_for(size_t size)
{
    return (size + sizeof(Header) + GRAIN - 1) / GRAIN * GRAIN;
}

Heap *vr_heap_new(void)
{
    Heap *heap = g_new0(Heap, 1);
    heap->pages = g_ptr_array_new();
    heap->unscanned = g_ptr_array_new();
    heap->identities = g_hash_table_new(NULL, NULL);
    heap->collect_at = LEAST_GARBAGE;
    heap->is_stressed = g_getenv("VARROA_GROOVY_STRESS") != NULL;
    return heap;
}

void vr_heap_free(Heap *heap)
{
    g_ptr_array_set_free_func(heap->pages, g_free);
    g_ptr_array_unref(heap->pages);
    g_ptr_array_unref(heap->unscanned);
    g_hash_table_unref(heap->identities);
    g_free(heap);
}

static Page *add_page(Heap *heap, size_t cell_size, size_t count)
{
    Page *page = g_malloc0(sizeof *page + cell_size * count);
    page->cell_size = cell_size;
    page->count = count;
    g_ptr_array_add(heap->pages, page);
    return page;
}

__attribute__((no_sanitize_address)) static void offer_unused(Heap *heap, Page *page)
{
    void **chain = &heap->unused[page->cell_size / GRAIN];
    for (size_t i = page->count; i-- > 0;) {
        void **block = (void **)block_at(page, i);
        if (header_of(block)->is_used)
            continue;
        *block = *chain;
        *chain = block;
        __asan_poison_memory_region(block, page->cell_size - sizeof(Header));
    }
}

static void *take_cell(Heap *heap, size_t cell_size)
{
    if (cell_size > LARGEST_SHARED)
        return add_page(heap, cell_size, 1)->blocks;
    void **chain = &heap->unused[cell_size / GRAIN];
    if (!*chain)
        offer_unused(heap, add_page(heap, cell_size, PAGE_BYTES / cell_size));
    void **block = *chain;
    __asan_unpoison_memory_region(block, cell_size - sizeof(Header));
    *chain = *block;
    return memset(block, 0, cell_size - sizeof(Header));
}

static void halt_for_memory(VrGroovy *groovy)
{
    vr_groovy_halt(groovy, "the script holds more than %zu MiB of memory", VR_GROOVY_MAX_MEMORY >> 20);
}

static void *reallocate(VrGroovy *groovy, void *old, size_t size, bool has_pointers)
{
    Heap *heap = groovy->heap;
    g_assert(size < INT32_MAX);
    size_t cell_size = cell_size_for(size);
    char *block = take_cell(heap, cell_size);
    *header_of(block) = (Header){size, .is_used = true, .has_pointers = has_pointers};
    __asan_poison_memory_region(block + size, cell_size - sizeof(Header) - size);
    if (old)
        memcpy(block, old, MIN(size, header_of(old)->size));
    heap->used += cell_size;
    heap->since_measure += cell_size;
    heap->since_poll += cell_size;
    groovy->steps += size / BYTES_PER_STEP;
    if (heap->since_poll > VR_GROOVY_MAX_MEMORY) {
        heap->since_poll = 0;
        halt_for_memory(groovy);
    }
    return block;
}

void *vr_groovy_alloc(VrGroovy *groovy, size_t size)
{
    return reallocate(groovy, NULL, size, true);
}

void *vr_groovy_resize(VrGroovy *groovy, void *block, size_t size)
{
    return reallocate(groovy, block, size, true);
}

void *vr_groovy_resize_bytes(VrGroovy *groovy, void *block, size_t size)
{
    return reallocate(groovy, block, size, false);
}

void *vr_groovy_hold(VrGroovy *groovy, void *block)
{
    header_of(block)->is_held = true;
    return block;
}

void vr_groovy_release(VrGroovy *groovy, void *block)
{
    if (block)
        header_of(block)->is_held = false;
}

void vr_groovy_count_memory(VrGroovy *groovy, size_t size)
{
    groovy->heap->outside += size;
    groovy->heap->since_measure += size;
}

uint32_t vr_identity_hash(VrGroovy *groovy, const void *address)
{
    Heap *heap = groovy->heap;
    if (!g_hash_table_contains(heap->identities, address))
        g_hash_table_insert(heap->identities, (void *)address, GUINT_TO_POINTER(++heap->identity_count));
    return GPOINTER_TO_UINT(g_hash_table_lookup(heap->identities, address));
}

static void *block_around(const Heap *heap, uintptr_t address)
{
    Page **pages = (Page **)heap->pages->pdata;
    size_t low = 0, high = heap->pages->len;
    if (address < (uintptr_t)pages[0]->blocks)
        return NULL;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)pages[middle]->blocks <= address)
            low = middle;
        else
            high = middle;
    }
    size_t index = (address - (uintptr_t)pages[low]->blocks) / pages[low]->cell_size;
    return index < pages[low]->count ? block_at(pages[low], index) : NULL;
}

static void mark(Heap *heap, void *block)
{
    Header *header = block ? header_of(block) : NULL;
    if (!header || !header->is_used || header->is_marked)
        return;
    header->is_marked = true;
    heap->marked += cell_size_for(header->size);
    if (header->has_pointers)
        g_ptr_array_add(heap->unscanned, block);
}

__attribute__((no_sanitize_address)) void vr_heap_scan(Heap *heap, const void *from, const void *to)
{
    typedef uintptr_t __attribute__((may_alias)) Word;
    for (const Word *word = from; word + 1 <= (const Word *)to; word++)
        if (*word)
            mark(heap, block_around(heap, *word));
    heap->scanned += (const char *)to - (const char *)from;
}

static void scan_marked(Heap *heap)
{
    while (heap->unscanned->len) {
        const char *block = g_ptr_array_steal_index_fast(heap->unscanned, heap->unscanned->len - 1);
        vr_heap_scan(heap, block, block + header_of(block)->size);
    }
}

static void mark_literal(void *node, void *block, void *heap)
{
    mark(heap, block);
}

static void mark_roots(VrGroovy *groovy)
{
    Heap *heap = groovy->heap;
    for (guint i = 0; i < heap->pages->len; i++) {
        Page *page = heap->pages->pdata[i];
        for (size_t k = 0; k < page->count; k++)
            if (header_of(block_at(page, k))->is_held)
                mark(heap, block_at(page, k));
    }
    g_hash_table_foreach(groovy->literals, mark_literal, heap);
    vr_heap_scan(heap, groovy, groovy + 1);
    if (groovy->data)
        vr_heap_scan(heap, groovy->data, (char *)groovy->data + groovy->host->data_size);
}

/* False if nothing is left in it. */
static bool sweep_page(const Heap *heap, Page *page)
{
    bool is_used = false;
    for (size_t i = 0; i < page->count; i++) {
        Header *header = header_of(block_at(page, i));
        if (heap->is_stressed && header->is_used && !header->is_marked)
            memset(header + 1, 0xdb, header->size);
        is_used |= header->is_used = header->is_marked;
        header->is_marked = false;
    }
    return is_used;
}

static gboolean is_garbage(void *address, void *number, void *heap)
{
    const void *block = block_around(heap, (uintptr_t)address);
    return block && !header_of(block)->is_marked;
}

static void sweep(Heap *heap)
{
    g_hash_table_foreach_remove(heap->identities, is_garbage, heap);
    memset(heap->unused, 0, sizeof heap->unused);
    for (guint i = heap->pages->len; i-- > 0;) {
        Page *page = heap->pages->pdata[i];
        if (!sweep_page(heap, page))
            g_free(g_ptr_array_steal_index_fast(heap->pages, i));
        else if (page->cell_size <= LARGEST_SHARED)
            offer_unused(heap, page);
    }
}

static int by_address(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t) * (Page *const *)a, right = (uintptr_t) * (Page *const *)b;
    return (left > right) - (left < right);
}

/* Gives the bytes that are reachable without the stacks. */
static size_t collect(VrGroovy *groovy)
{
    Heap *heap = groovy->heap;
    g_ptr_array_sort(heap->pages, by_address);
    heap->marked = heap->scanned = 0;
    mark_roots(groovy);
    scan_marked(heap);
    size_t held = heap->marked;
    vr_fibers_scan(groovy);
    scan_marked(heap);
    sweep(heap);
    heap->used = heap->marked;
    heap->collect_at = heap->used + MAX(LEAST_GARBAGE, MAX(heap->used, heap->scanned));
    return held;
}

void vr_heap_poll(VrGroovy *groovy)
{
    Heap *heap = groovy->heap;
    /* The extent of any other stack is unknown. */
    if (!groovy->fiber)
        return;
    bool measures = heap->since_measure >= MEASURE_EVERY;
    bool may_be_over = measures && heap->used + heap->outside > VR_GROOVY_MAX_MEMORY;
    bool is_due = heap->is_stressed ? heap->since_poll > 0 : heap->used >= heap->collect_at;
    heap->since_poll = 0;
    if (measures)
        heap->since_measure = 0;
    if (!may_be_over && !is_due)
        return;
    size_t held = collect(groovy) + heap->outside;
    /* The second test is a last resort, for what only unfinished expressions hold. */
    if (measures && (held > VR_GROOVY_MAX_MEMORY || heap->used > 2 * VR_GROOVY_MAX_MEMORY))
        halt_for_memory(groovy);
}
