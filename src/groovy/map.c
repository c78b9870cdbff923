/* Maps, which also hold the members of sets.
 *
 * The slots are in the order in which a script sees them. A change that would move many leaves a gap or only
 * marks the map as unsorted, and the next read by index puts it in order. A sorted map has no buckets, and is
 * always in order. Hashing and comparing may run a script's code, which may change the map, so no slot is
 * kept across them. */
#include "methods.h"

#define FIRST_TABLE 16
#define LARGEST_TABLE (1U << 30)
#define SLOTS_PER_STEP 128 /* that are only moved */

VrValue vr_map_new(VrGroovy *groovy)
{
    Map *map = vr_groovy_alloc(groovy, sizeof *map);
    map->groovy = groovy;
    map->store = map;
    return (VrValue){VR_VALUE_MAP, TYPE_MAP, .pointer = map};
}

static Map *store_of(VrValue map)
{
    return ((const Map *)map.pointer)->store;
}

static Ordering ordering_of(const Map *map)
{
    return map->class ? map->class->ordering : ORDER_LINKED;
}

/* As Java spreads a hash code. */
static uint32_t spread(uint32_t hash)
{
    return hash ^ hash >> 16;
}

static uint32_t *bucket_of(const Map *map, uint32_t hash)
{
    return &map->buckets[(uint64_t)(hash * 0x9e3779b1U) * map->capacity >> 32];
}

static void link_slot(Map *map, size_t index)
{
    uint32_t *bucket = bucket_of(map, map->slots[index].hash);
    map->slots[index].next = *bucket;
    *bucket = index + 1;
}

/* Moves the slots that are in use to new memory. */
static void rebuild(Map *map, size_t capacity)
{
    const Slot *old = map->slots;
    size_t used = map->used;
    map->capacity = capacity;
    map->slots = vr_groovy_alloc(map->groovy, capacity * sizeof *map->slots);
    map->buckets = vr_groovy_resize_bytes(map->groovy, NULL, capacity * sizeof *map->buckets);
    map->used = map->first = 0;
    for (size_t i = 0; i < used; i++) {
        if (is_missing(old[i].key))
            continue;
        map->slots[map->used] = old[i];
        link_slot(map, map->used++);
    }
}

static int by_java_bucket(const void *a, const void *b, void *data)
{
    uint32_t mask = ((const Map *)data)->table - 1;
    return (int)(((const Slot *)a)->hash & mask) - (int)(((const Slot *)b)->hash & mask);
}

static Map *settled(Map *map)
{
    if (!map->is_unsorted && map->used == map->count)
        return map;
    vr_groovy_spend(map->groovy, map->used / 4);
    /* It is stable, and Java keeps a bucket in the order of insertion. */
    if (map->is_unsorted)
        g_qsort_with_data(map->slots, (int)map->used, sizeof *map->slots, by_java_bucket, map);
    map->is_unsorted = false;
    rebuild(map, MIN(map->capacity, MAX(4, 2 * map->count)));
    return map;
}

/* A ConcurrentHashMap splits a bucket at its last run of entries that go to one half, and reverses the rest.
 */
static void split_buckets(Map *map)
{
    Slot *slots = settled(map)->slots;
    for (size_t start = 0, end = 0; start < map->count; start = end) {
        while (end < map->count && !((slots[end].hash ^ slots[start].hash) & (map->table - 1)))
            end++;
        size_t run = end - 1;
        while (run > start && !((slots[run - 1].hash ^ slots[run].hash) & map->table))
            run--;
        for (size_t left = start; left + 1 < run; left++, run--) {
            Slot first = slots[left];
            slots[left] = slots[run - 1];
            slots[run - 1] = first;
        }
    }
    rebuild(map, map->capacity);
}

static void double_table(Map *map)
{
    if (ordering_of(map) == ORDER_CONCURRENT && map->count)
        split_buckets(map);
    map->table *= 2;
    map->is_unsorted = true;
}

static uint32_t table_for(size_t least)
{
    uint32_t table = 1;
    while (table < least && table < LARGEST_TABLE)
        table *= 2;
    return table;
}

void vr_map_presize(VrValue map, size_t capacity)
{
    bool is_concurrent = ordering_of(store_of(map)) == ORDER_CONCURRENT;
    store_of(map)->table = table_for(is_concurrent ? capacity * 4 / 3 + 1 : capacity);
}

/* Follows the size of Java's table, on which the order depends. */
static void count_insertion(Map *map)
{
    map->count++;
    if (ordering_of(map) != ORDER_HASHED && ordering_of(map) != ORDER_CONCURRENT)
        return;
    map->table = map->table ?: FIRST_TABLE;
    map->is_unsorted = true;
    size_t table = map->table;
    if (ordering_of(map) == ORDER_HASHED ? map->count > table * 3 / 4 : map->count >= table - table / 4)
        double_table(map);
}

static void expect_entries(Map *map, size_t count)
{
    bool is_concurrent = ordering_of(map) == ORDER_CONCURRENT;
    if (!is_concurrent && (!count || ordering_of(map) != ORDER_HASHED))
        return;
    size_t wanted = is_concurrent ? table_for(count + count / 2 + 1) : count;
    if (!map->has_table)
        map->table = MAX(map->table, is_concurrent ? wanted : table_for(count * 4 / 3 + 1));
    map->has_table = true;
    while (wanted > (size_t)map->table * 3 / 4)
        double_table(map);
}

/* The index of the first key that is not less than @key. */
static size_t bisect(const Map *map, VrValue key, bool *is_there)
{
    size_t low = 0, high = map->count;
    *is_there = false;
    /* A caller's string may be on its stack. */
    if (!is_null(map->comparator) && key.variant == TYPE_STRING)
        key = vr_value_string_sized(map->groovy, ((String *)key.pointer)->bytes,
                                    ((String *)key.pointer)->length);
    while (low < high && high <= map->count && vr_groovy_spend(map->groovy, 1)) {
        size_t middle = (low + high) / 2;
        VrValue order = vr_compare_as_java(map->groovy, map->comparator, key, map->slots[middle].key);
        if (vr_thrown(order)) {
            vr_groovy_defer(map->groovy, order);
            break;
        }
        if (!order.integer && (*is_there = middle < map->count))
            return middle;
        if (order.integer < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return MIN(low, map->count);
}

size_t vr_map_rank(VrValue map, VrValue key, bool *is_there)
{
    return bisect(store_of(map), key, is_there);
}

static uint32_t hash_of(const Map *map, VrValue key)
{
    return spread(map->is_index ? vr_value_coarse_hash(map->groovy, key) : vr_value_hash(map->groovy, key));
}

static Slot *find_hashed(const Map *map, VrValue key, uint32_t hash)
{
    for (uint32_t at = map->count ? *bucket_of(map, hash) : 0; at && vr_groovy_spend(map->groovy, 1);) {
        const Slot *slots = map->slots;
        VrValue other = slots[at - 1].key;
        bool matches = slots[at - 1].hash == hash && !is_missing(other) &&
                       (map->is_loose ? vr_value_equal : vr_value_equals)(map->groovy, key, other);
        if (slots != map->slots)
            return NULL;
        if (matches)
            return is_missing(slots[at - 1].key) ? NULL : &map->slots[at - 1];
        at = slots[at - 1].next;
    }
    return NULL;
}

Slot *vr_map_find(VrValue value, VrValue key)
{
    const Map *map = store_of(value);
    if (ordering_of(map) != ORDER_SORTED)
        return map->count ? find_hashed(map, key, hash_of(map, key)) : NULL;
    bool is_there;
    size_t index = bisect(map, key, &is_there);
    return is_there ? &map->slots[index] : NULL;
}

static Slot *find_text(VrValue value, const char *key)
{
    if (!vr_map_size(value))
        return NULL;
    const Map *map = store_of(value);
    String text = {(char *)key, strlen(key)};
    if (ordering_of(map) == ORDER_SORTED)
        return map->slots->key.kind == VR_VALUE_STRING ? vr_map_find(value, vr_value_string(map->groovy, key))
                                                       : NULL;
    uint32_t code = vr_string_hash(&text);
    for (int turn = 0; turn < 1 + map->has_interpolated_keys; turn++, code += GSTRING_HASH_OFFSET) {
        for (uint32_t at = *bucket_of(map, spread(code)); at; at = map->slots[at - 1].next) {
            Slot *slot = &map->slots[at - 1];
            const String *string = slot->key.kind == VR_VALUE_STRING ? slot->key.pointer : NULL;
            if (string && string->length == text.length && memcmp(string->bytes, key, text.length) == 0)
                return slot;
            vr_groovy_spend(map->groovy, 1);
        }
    }
    return NULL;
}

static void set_value(Slot *slot, VrValue value)
{
    slot->value = value;
    for (size_t i = 0; i < G_N_ELEMENTS(slot->entries); i++)
        if (slot->entries[i])
            slot->entries[i]->value = value;
}

static bool make_room(Map *map)
{
    if (map->count == VR_GROOVY_MAX_ITEMS)
        vr_groovy_halt(map->groovy, "a map or set has more than %d entries", VR_GROOVY_MAX_ITEMS);
    if (!is_null(map->groovy->halted))
        return false;
    if (map->used == map->capacity)
        rebuild(map, MAX(4, 2 * map->count));
    return true;
}

static void set_sorted(Map *map, VrValue key, VrValue item)
{
    bool is_there;
    size_t index = bisect(map, key, &is_there);
    if (is_there) {
        set_value(&map->slots[index], item);
    } else if (!vr_thrown(map->groovy->thread.deferred) && make_room(map)) {
        vr_groovy_spend(map->groovy, (map->used - index) / SLOTS_PER_STEP);
        memmove(map->slots + index + 1, map->slots + index, (map->used++ - index) * sizeof *map->slots);
        map->slots[index] = (Slot){key, item};
        count_insertion(map);
    }
}

void vr_map_set(VrGroovy *groovy, VrValue value, VrValue key, VrValue item)
{
    Map *map = store_of(value);
    Ordering ordering = ordering_of(map);
    if (ordering == ORDER_CONCURRENT ? is_null(key) || is_null(item)
                                     : ordering == ORDER_SORTED && is_null(key) && is_null(map->comparator)) {
        vr_groovy_defer(groovy,
                        vr_throw(groovy, "NullPointerException", "a %s takes no null", map->class->name));
        return;
    }
    if (ordering == ORDER_SORTED) {
        set_sorted(map, key, item);
        return;
    }
    uint32_t hash = hash_of(map, key);
    Slot *slot = find_hashed(map, key, hash);
    if (slot) {
        set_value(slot, item);
    } else if (make_room(map)) {
        map->has_interpolated_keys |= key.variant == TYPE_GSTRING;
        map->has_table = true;
        map->slots[map->used] = (Slot){key, item, hash};
        link_slot(map, map->used++);
        count_insertion(map);
    }
}

void vr_map_set_all(VrGroovy *groovy, VrValue map, VrValue more)
{
    expect_entries(store_of(map), vr_map_size(more));
    for (size_t i = 0; i < vr_map_size(more) && vr_groovy_spend(groovy, 1); i++)
        vr_map_set(groovy, map, vr_map_key_at(more, i), vr_map_value_at(more, i));
}

void vr_map_put(VrGroovy *groovy, VrValue map, const char *key, VrValue value)
{
    g_assert(map.kind == VR_VALUE_MAP);
    Slot *slot = find_text(map, key);
    if (slot)
        set_value(slot, value);
    else
        vr_map_set(groovy, map, vr_value_string(groovy, key), value);
}

VrValue vr_map_read(VrGroovy *groovy, VrValue map, VrValue key)
{
    const Slot *slot = vr_map_find(map, key);
    VrValue fallback = ((const Map *)map.pointer)->fallback;
    if (slot || is_null(fallback))
        return slot ? slot->value : VR_NULL;
    VrValue value = TRY(vr_closure_call(groovy, fallback, &key, 1));
    if (((const Map *)map.pointer)->fallback_is_stuck)
        return vr_changeable(groovy, map, true);
    vr_map_set(groovy, map, key, value);
    return value;
}

VrValue vr_map_remove(VrGroovy *groovy, VrValue value, VrValue key)
{
    Map *map = store_of(value);
    Slot *slot = vr_map_find(value, key);
    if (!slot)
        return VR_NULL;
    VrValue removed = slot->value;
    map->count--;
    if (ordering_of(map) == ORDER_SORTED) {
        size_t later = map->slots + --map->used - slot;
        vr_groovy_spend(groovy, later / SLOTS_PER_STEP);
        memmove(slot, slot + 1, later * sizeof *slot);
    } else {
        *slot = (Slot){VR_MISSING, .hash = slot->hash, .next = slot->next};
    }
    return removed;
}

void vr_map_clear(VrValue value)
{
    Map *map = store_of(value);
    map->count = map->used = map->capacity = map->first = 0;
    map->slots = NULL;
    map->is_unsorted = false;
}

void vr_map_freeze(VrValue map)
{
    ((Map *)map.pointer)->frozen = true;
}

VrValue vr_map_get(VrValue map, const char *key)
{
    const Slot *slot = find_text(map, key);
    return slot ? slot->value : VR_NULL;
}

bool vr_map_has(VrValue map, const char *key)
{
    return find_text(map, key) != NULL;
}

size_t vr_map_size(VrValue map)
{
    return map.kind == VR_VALUE_MAP ? store_of(map)->count : 0;
}

/* Taking the first and removing it, again and again, moves nothing. */
static Slot *slot_at(VrValue value, size_t index)
{
    Map *map = store_of(value);
    if (index || map->is_unsorted)
        return &settled(map)->slots[index];
    while (is_missing(map->slots[map->first].key))
        map->first++;
    return &map->slots[map->first];
}

VrValue vr_map_key_at(VrValue map, size_t index)
{
    return index < vr_map_size(map) ? slot_at(map, index)->key : VR_NULL;
}

VrValue vr_map_value_at(VrValue map, size_t index)
{
    return index < vr_map_size(map) ? slot_at(map, index)->value : VR_NULL;
}

VrValue vr_map_entry_at(VrGroovy *groovy, VrValue map, size_t index)
{
    Slot *slot = slot_at(map, index);
    Entry **entry = &slot->entries[vr_is_frozen(map)];
    if (!*entry) {
        *entry = vr_groovy_alloc(groovy, sizeof **entry);
        **entry = (Entry){slot->key, slot->value, map};
    }
    return builtin(TYPE_ENTRY, *entry);
}

VrValue vr_index_new(VrGroovy *groovy, VrValue items, bool strictly)
{
    VrValue item, index = vr_map_new(groovy);
    store_of(index)->is_index = true;
    store_of(index)->is_loose = !strictly;
    vr_list_foreach (groovy, items, i, item)
        vr_map_set(groovy, index, item, VR_NULL);
    return index;
}
