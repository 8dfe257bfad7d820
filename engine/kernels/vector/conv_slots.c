#include "engine/kernels/vector/conv_slots.h"

static int32_t ranked_distance(const struct conv_axis *axis, int32_t rank)
{
    return axis->stride == 1 ? rank * axis->dilation : rank;
}

static void map_tap(const struct layer *layer, const struct conv_layout *layout,
                    struct slot_map *map, int32_t phase, int32_t i, int32_t j)
{
    const struct window *w = &layer->window;
    int32_t ky = conv_stored_tap(layer, &layout->y, w->kh, w->ph, phase / layout->x.upsampling, i);
    int32_t kx = conv_stored_tap(layer, &layout->x, w->kw, w->pw, phase % layout->x.upsampling, j);
    if (ky == NO_WEIGHT || kx == NO_WEIGHT)
        return;
    int32_t lanes = layout->lanes, places = bundle_slots(layout);
    int32_t column = distance_rank(&layout->x, j);
    int32_t place = distance_rank(&layout->y, i) * slot_columns(layout) + column / layout->spread;
    int32_t input_phase = i % layout->y.phases * layout->x.phases + j % layout->x.phases;
    for (int32_t c = 0; c < layout->channels; c++) {
        int32_t lane =
            plane_index(layout, input_phase, c) * layout->spread + column % layout->spread;
        int32_t slot = phase * map->slots + lane / lanes * places + place;
        map->sources[slot * lanes + lane % lanes] = (c * w->kh + ky) * w->kw + kx;
    }
}

static void map_positions(const struct conv_layout *layout, struct slot_map *map)
{
    int32_t places = bundle_slots(layout), columns = slot_columns(layout);
    for (int32_t slot = 0; slot < map->slots; slot++) {
        int32_t bundle = slot / places, place = slot % places;
        map->positions[slot] =
            (uint32_t)(bundle % layout->slab_bundles * layout->bundle_stride +
                       ranked_distance(&layout->y, place / columns) * layout->pitch +
                       ranked_distance(&layout->x, place % columns * layout->spread));
    }
}

bool slot_map_create(struct pool *pool, const struct layer *layer, const struct conv_layout *layout,
                     struct slot_map *map, struct error *err)
{
    int32_t phases = output_phases(layout);
    map->slots = layout->bundles * bundle_slots(layout);
    uint64_t count = (uint64_t)phases * (uint64_t)map->slots * (uint64_t)layout->lanes;
    map->sources = POOL_NEW(pool, int32_t, count, err);
    map->positions = POOL_NEW(pool, uint32_t, map->slots, err);
    if (!map->sources || !map->positions)
        return false;
    for (size_t i = 0; i < count; i++)
        map->sources[i] = NO_WEIGHT;
    for (int32_t phase = 0; phase < phases; phase++)
        for (int32_t i = 0; i < layout->y.kernel; i++)
            for (int32_t j = 0; j < layout->x.kernel; j++)
                map_tap(layer, layout, map, phase, i, j);
    map_positions(layout, map);
    return true;
}
