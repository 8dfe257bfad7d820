#include "engine/sim/helper.h"

#include <sched.h>

#include "base/clock.h"

enum { FREE, CLAIMED, OFFERED, TAKEN, FINISHED, STOPPING };

enum { REST_PER_WAIT = 32 };

/* The next layer usually comes sooner than this, and than a sleeping thread would wake. */
static const uint64_t SPIN_NS = 50 * NS_PER_US;

static bool change_state(struct helper_thread *helper, int from, int to)
{
    return atomic_compare_exchange_strong(&helper->state, &from, to);
}

static void wake(struct helper_thread *helper)
{
    if (atomic_exchange(&helper->asleep, false))
        sem_post(&helper->wake);
}

/* The work is taken in pieces, so the caller does it all if the helper comes late. */
static void share(struct run_helper *base, void (*work)(void *context, int worker), void *context)
{
    struct helper_thread *helper = CONTAINER_OF(base, struct helper_thread, helper);
    uint64_t start_ns = clock_ns();
    if (helper->idle_processors <= 0 || start_ns < helper->rest_until_ns ||
        !change_state(helper, FREE, CLAIMED)) {
        work(context, 0);
        return;
    }
    helper->work = work;
    helper->context = context;
    helper->state = OFFERED;
    wake(helper);
    work(context, 0);
    uint64_t done_ns = clock_ns();
    while (!change_state(helper, OFFERED, FREE) && !change_state(helper, FINISHED, FREE))
        sched_yield();
    /* A long wait means that the helper lost its processor to other work, which it should leave be.
     */
    uint64_t end_ns = clock_ns(), waited_ns = end_ns - done_ns;
    if (waited_ns > done_ns - start_ns + SPIN_NS)
        helper->rest_until_ns = end_ns + REST_PER_WAIT * waited_ns;
}

static void *help(void *argument)
{
    struct helper_thread *helper = argument;
    for (uint64_t sleep_at_ns = 0; helper->state != STOPPING;) {
        if (helper->state == OFFERED && change_state(helper, OFFERED, TAKEN)) {
            helper->work(helper->context, 1);
            helper->state = FINISHED;
        } else if (clock_ns() < sleep_at_ns) {
            continue;
        } else {
            /* Said before the last look, so that an offer made after that look wakes it. */
            helper->asleep = true;
            if (helper->state != OFFERED && helper->state != STOPPING)
                sem_wait(&helper->wake);
        }
        sleep_at_ns = clock_ns() + SPIN_NS;
    }
    return NULL;
}

bool helper_thread_start(struct helper_thread *helper, int processors, struct error *err)
{
    *helper = (struct helper_thread){{share}, processors};
    sem_init(&helper->wake, 0, 0);
    int problem = pthread_create(&helper->thread, NULL, help, helper);
    if (problem)
        return fail_errno(err, problem, "cannot start the helper thread");
    pthread_setname_np(helper->thread, "helper");
    return true;
}

void helper_thread_stop(struct helper_thread *helper)
{
    helper->state = STOPPING;
    wake(helper);
    pthread_join(helper->thread, NULL);
    sem_destroy(&helper->wake);
}
