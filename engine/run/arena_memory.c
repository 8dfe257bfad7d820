/* Memory for an arena on Linux. The DSP firmware has its own. */
#include <sys/mman.h>

#include "engine/run/plan.h"

/* Large tensors miss the TLB on nearly every page. Small ones would only grow the process. */
enum { HUGE_PAGE = 2 << 20, LEAST_HUGE_ARENA = 16 << 20 };

uint8_t *plan_alloc_arena(struct pool *pool, const struct plan *plan, struct error *err)
{
    const size_t size = plan_arena_bytes(plan);
    uint8_t *arena = pool_alloc(pool, size, 1, err);
    /* Only advice, which a kernel without huge pages refuses. */
    if (arena && size >= LEAST_HUGE_ARENA) {
        size_t skipped = -(uintptr_t)arena % HUGE_PAGE;
        (void)madvise(arena + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    }
    return arena;
}
