/* The board that tidld-emu stands in for. */
#pragma once

#include <stdio.h>

#include "board/protocol.h"
#include "engine/backend.h"

/* Above the firmware's other addresses, so that the region can be larger than on a board. */
#define EMU_REGION_ADDRESS UINT32_C(0xa0000000)
#define EMU_POOL_ADDRESS DSP1_POOL_ADDRESS

struct machine {
    const char *root;
    int counts[CORE_KIND_COUNT];
    struct wire_core announced[CORE_KIND_COUNT];
    const struct isa *isa;
    struct wire_span region;
    uint8_t *shared;      /* the region, mapped */
    const char *firmware; /* the folder of the DSPs' files, or NULL to run the PC's own code */
    bool profiles, has_watchdogs;
};

/* Where `size` bytes at a device address lie in the memory that holds `span`, or NULL. */
static inline uint8_t *machine_within(uint8_t *memory, struct wire_span span, uint32_t address,
                                      uint32_t size)
{
    uint32_t offset = address - span.address;
    return memory && offset <= span.size && size <= span.size - offset ? memory + offset : NULL;
}

/* "dsp0", "eve1" or "ipu0", as under ROOT/cores. */
struct core_label {
    char text[16];
};

static inline struct core_label machine_core_label(const char *kind, int number)
{
    struct core_label label;
    snprintf(label.text, sizeof label.text, "%s%d", kind, number);
    return label;
}
