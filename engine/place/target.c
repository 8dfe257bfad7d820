#include "engine/place/target.h"

#include <stdio.h>

#include "base/bytes.h"
#include "base/text.h"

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

struct place_label place_label(const struct net *net, const char *const *names, int layer)
{
    enum { LONGEST_NAME = 100 };
    bool named = names && names[layer] && names[layer][0];
    const char *name = named ? names[layer] : layer_type_name(net->layers[layer].type);
    struct place_label label;
    snprintf(label.text, sizeof label.text, "layer %d (%.*s)", layer,
             (int)text_whole_length(bytes_of_text(name), LONGEST_NAME), name);
    return label;
}
