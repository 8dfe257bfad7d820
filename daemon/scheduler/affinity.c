/*
 * Which idle core gets a frame. One that has just run the same group has its weights in cache.
 * Where a core holds one group, that matters far more: any other core must pause to install it.
 */
#include "daemon/scheduler/internal.h"

/* A group that has not run on a core for this long has no claim to it. */
static const uint64_t DISUSE_NS = 250 * NS_PER_MS;

/* Reasons to install over what a core holds, from none to the best. */
enum claim { NO_CLAIM, TAKING_TURNS, EVENING_OUT, DISUSED, EMPTY };

static int holders_of(const struct core_set *set, const struct stage *stage)
{
    int count = 0;
    for (int i = 0; i < set->count; i++)
        count += set->cores[i]->held == stage && core_status(set->cores[i]).state == CORE_READY;
    return count;
}

static enum claim claim_on(const struct core_set *set, const struct core *core,
                           const struct stage *stage, uint64_t now_ns)
{
    if (!core->held)
        return EMPTY;
    if (now_ns >= core->idle_since_ns + DISUSE_NS && !core->held->queue.first)
        return DISUSED;
    int ours = holders_of(set, stage);
    if (holders_of(set, core->held) > ours + 1)
        return EVENING_OUT;
    /* With more groups than cores, each keeps a core long enough to repay its installation. */
    if (ours == 0 && (!core->held->queue.first || now_ns >= core->keep_until_ns))
        return TAKING_TURNS;
    return NO_CLAIM;
}

static struct core *core_to_install_on(const struct core_set *set, uint32_t idle,
                                       const struct stage *stage, uint64_t now_ns)
{
    struct core *best = NULL;
    enum claim best_claim = NO_CLAIM;
    for (int i = 0; i < set->count; i++) {
        enum claim claim = idle >> i & 1 ? claim_on(set, set->cores[i], stage, now_ns) : NO_CLAIM;
        if (claim > best_claim) {
            best = set->cores[i];
            best_claim = claim;
        }
    }
    return best;
}

/* The latest to have run the stage; else the longest idle, which spoils least for others. */
static bool is_better(const struct core *core, const struct core *than, const struct stage *stage)
{
    bool warm = core->held == stage;
    if (warm != (than->held == stage))
        return warm;
    return warm ? core->idle_since_ns > than->idle_since_ns
                : core->idle_since_ns < than->idle_since_ns;
}

struct core *affinity_choose_core(const struct core_set *set, uint32_t idle,
                                  const struct frame *frame, uint64_t now_ns)
{
    const struct stage *stage = frame_stage(frame);
    if (!idle)
        return NULL;
    struct core *best = set->cores[__builtin_ctz(idle)];
    for (int i = 0; i < set->count; i++) {
        if (idle >> i & 1 && is_better(set->cores[i], best, stage))
            best = set->cores[i];
    }
    if (best->held == stage || !set->backend->capabilities.one_group_per_core)
        return best;
    if (best->scheduler->installing)
        return NULL;
    return frame_pinned_core(frame) ? best : core_to_install_on(set, idle, stage, now_ns);
}
