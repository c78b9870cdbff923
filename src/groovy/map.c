#include "runtime.h"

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

static uint32_t hash_bytes(const char *bytes, size_t length)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (guchar)bytes[i]) * 16777619U;
    return hash ^ hash >> 16;
}

/* Rare kinds of key share a bucket. */
static uint32_t hash_of(VrGroovy *groovy, VrValue key)
{
    if (key.kind == VR_VALUE_INTEGER)
        return hash_bytes((const char *)&key.integer, sizeof key.integer);
    if (key.kind != VR_VALUE_STRING)
        return key.kind;
    const String *string = key.pointer;
    vr_groovy_spend(groovy, string->length / 32);
    return hash_bytes(string->bytes, string->length);
}

static uint32_t *bucket_of(const Map *map, uint32_t hash)
{
    return &map->buckets[hash & (map->capacity - 1)];
}

static void link_slot(Map *map, size_t index)
{
    uint32_t *bucket = bucket_of(map, map->slots[index].hash);
    map->slots[index].next = *bucket;
    *bucket = index + 1;
}

static void link_all(Map *map)
{
    if (map->capacity)
        memset(map->buckets, 0, map->capacity * sizeof *map->buckets);
    for (size_t i = 0; i < map->count; i++)
        link_slot(map, i);
    vr_groovy_spend(map->groovy, map->count / 8 + map->capacity / BYTES_PER_STEP);
}

Slot *vr_map_find(VrValue value, VrValue key)
{
    const Map *map = store_of(value);
    if (!map->count)
        return NULL;
    uint32_t hash = hash_of(map->groovy, key);
    for (uint32_t at = *bucket_of(map, hash); at && vr_groovy_spend(map->groovy, 1);
         at = map->slots[at - 1].next)
        if (map->slots[at - 1].hash == hash && vr_value_equals(map->groovy, map->slots[at - 1].key, key))
            return &map->slots[at - 1];
    return NULL;
}

static Slot *find_text(VrValue value, const char *key)
{
    if (!vr_map_size(value))
        return NULL;
    const Map *map = store_of(value);
    size_t length = strlen(key);
    for (uint32_t at = *bucket_of(map, hash_bytes(key, length)); at; at = map->slots[at - 1].next) {
        Slot *slot = &map->slots[at - 1];
        const String *string = slot->key.kind == VR_VALUE_STRING ? slot->key.pointer : NULL;
        if (string && string->length == length && memcmp(string->bytes, key, length) == 0)
            return slot;
        vr_groovy_spend(map->groovy, 1);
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

void vr_map_set(VrGroovy *groovy, VrValue value, VrValue key, VrValue item)
{
    Map *map = store_of(value);
    Slot *slot = vr_map_find(value, key);
    if (slot) {
        set_value(slot, item);
        return;
    }
    if (map->count == VR_GROOVY_MAX_ITEMS)
        vr_groovy_halt(groovy, "a map has more than %d entries", VR_GROOVY_MAX_ITEMS);
    if (!is_null(groovy->halted))
        return;
    if (map->count == map->capacity) {
        map->capacity = MAX(4, map->capacity * 2);
        map->slots = vr_groovy_resize(groovy, map->slots, map->capacity * sizeof *map->slots);
        map->buckets = vr_groovy_resize_bytes(groovy, map->buckets, map->capacity * sizeof *map->buckets);
        link_all(map);
    }
    map->slots[map->count] = (Slot){key, item, hash_of(groovy, key)};
    link_slot(map, map->count++);
}

void vr_map_set_all(VrGroovy *groovy, VrValue map, VrValue more)
{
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
    memmove(slot, slot + 1, (map->slots + --map->count - slot) * sizeof *slot);
    link_all(map);
    return removed;
}

void vr_map_clear(VrValue value)
{
    Map *map = store_of(value);
    map->count = 0;
    link_all(map);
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

VrValue vr_map_key_at(VrValue map, size_t index)
{
    return index < vr_map_size(map) ? store_of(map)->slots[index].key : VR_NULL;
}

VrValue vr_map_value_at(VrValue map, size_t index)
{
    return index < vr_map_size(map) ? store_of(map)->slots[index].value : VR_NULL;
}

VrValue vr_map_entry_at(VrGroovy *groovy, VrValue map, size_t index)
{
    Slot *slot = &store_of(map)->slots[index];
    Entry **entry = &slot->entries[vr_is_frozen(map)];
    if (!*entry) {
        *entry = vr_groovy_alloc(groovy, sizeof **entry);
        **entry = (Entry){slot->key, slot->value, map};
    }
    return builtin(TYPE_ENTRY, *entry);
}
