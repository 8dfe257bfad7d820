#include "engine/place/target.h"

#include <stdio.h>

struct place_target place_target_of_board(const int counts[CORE_KIND_COUNT])
{
    static const int usual[CORE_KIND_COUNT] = {[CORE_EVE] = 2, [CORE_DSP] = 2, [CORE_CPU] = 1};
    struct place_target target = {0};
    for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++) {
        target.classes[kind] = (struct core_class){
            .count = (counts ? counts : usual)[kind],
            .layer_types = ALL_LAYER_TYPES,
            .ti_library = kind != CORE_CPU,
        };
    }
    return target;
}

struct place_target place_target_of_firmware(const int counts[CORE_KIND_COUNT])
{
    struct place_target target = place_target_of_board(counts);
    target.classes[CORE_EVE].count = 0;
    target.classes[CORE_DSP].ti_library = false;
    return target;
}

void place_target_add_backend(struct place_target *target, const struct backend *backend)
{
    for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++) {
        if (backend->classes[kind].count > 0) {
            target->classes[kind] = backend->classes[kind];
            target->one_group_per_core[kind] = backend->capabilities.one_group_per_core;
        }
    }
}

/* How much of a name fits a label, without cutting a UTF-8 character in two. */
static int shown_length(const char *name)
{
    enum { LONGEST = 100 };
    int length = 0;
    while (length < LONGEST && name[length])
        length++;
    while (length > 0 && ((uint8_t)name[length] & 0xc0) == 0x80)
        length--;
    return length;
}

struct place_label place_label(const struct net *net, const char *const *names, int layer)
{
    bool named = names && names[layer] && names[layer][0];
    const char *name = named ? names[layer] : layer_type_name(net->layers[layer].type);
    struct place_label label;
    snprintf(label.text, sizeof label.text, "layer %d (%.*s)", layer, shown_length(name), name);
    return label;
}
