#include "board/remoteproc/job.h"

#include "base/clock.h"
#include "board/remoteproc/reply.h"

/* A frame that takes this many times as long as the group's slowest so far has hung. */
enum { HANG_FACTOR = 8 };

struct run_context {
    struct group_store *store;
    struct remote_core *core;
    struct remote_group *group;
    const struct net *net;
    struct group_job *job;
    struct wire_frame frame;
};

static bool is_wanted(const struct run_context *run, int tensor)
{
    return run->job->tensors[tensor].data &&
           layer_set_has(&run->group->wire.layers, run->net->tensors[tensor].producer);
}

static size_t size_of(const struct run_context *run, int tensor)
{
    return tensor_bytes(&run->net->tensors[tensor]);
}

/* A trace wants more tensors than the group has room for, and borrows a block for its result. */
static bool find_room(struct run_context *run, struct error *err)
{
    const struct remote_group *group = run->group;
    struct wire_frame *frame = &run->frame;
    frame->input = (struct wire_span){group->rooms[run->core->id].span.address, group->input_size};
    frame->result =
        (struct wire_span){frame->input.address + group->input_size, group->result_size};
    frame->arena =
        (struct wire_span){frame->result.address + group->result_size, group->arena_size};

    uint64_t needed = whole_lines(wire_report_size(run->net));
    for (int t = 0; t < run->net->tensor_count; t++)
        needed += is_wanted(run, t) ? whole_lines(size_of(run, t)) : 0;
    if (needed <= group->result_size)
        return true;
    pthread_mutex_lock(&run->store->lock);
    bool taken = allocator_take(&run->store->allocator, &run->core->trace_block, needed, err);
    pthread_mutex_unlock(&run->store->lock);
    frame->result = run->core->trace_block.span;
    return taken || fail_within(err, "a trace of these layers");
}

static void write_input(struct run_context *run)
{
    const struct region *region = &run->store->region;
    const struct tensor_slot *tensors = run->job->tensors;
    struct wire_slot *slots = run->core->slots;
    size_t table_size = (size_t)run->net->tensor_count * sizeof *slots;
    uint32_t next_input = run->frame.input.address + (uint32_t)whole_lines(table_size);
    uint32_t next_result =
        run->frame.result.address + (uint32_t)whole_lines(wire_report_size(run->net));
    for (int t = 0; t < run->net->tensor_count; t++) {
        slots[t] = (struct wire_slot){0};
        if (run->group->takes[t]) {
            slots[t] = (struct wire_slot){next_input, tensors[t].q};
            next_input += (uint32_t)whole_lines(size_of(run, t));
        } else if (is_wanted(run, t)) {
            slots[t].address = next_result;
            next_result += (uint32_t)whole_lines(size_of(run, t));
        }
    }
    region_write(region, run->frame.input.address, slots, table_size);
    uint32_t sum = wire_checksum(0, slots, table_size);
    for (int t = 0; t < run->net->tensor_count; t++) {
        if (run->group->takes[t]) {
            region_write(region, slots[t].address, tensors[t].data, size_of(run, t));
            sum = wire_checksum(sum, tensors[t].data, size_of(run, t));
        }
    }
    run->frame.checksum = sum;
    region_barrier();
}

/* Everything is copied out before it is checked, so the core cannot change it afterwards. */
static bool read_result(const struct run_context *run, const struct wire_ran *ran,
                        uint64_t elapsed_ns, struct error *err)
{
    const struct region *region = &run->store->region;
    struct remote_core *core = run->core;
    struct bytes report = {core->report, wire_report_size(run->net)};
    region_barrier();
    region_read(region, run->frame.result.address, core->report, report.size);
    uint32_t sum = wire_checksum(0, report.data, report.size);
    for (int t = 0; t < run->net->tensor_count; t++) {
        if (is_wanted(run, t)) {
            region_read(region, core->slots[t].address, run->job->tensors[t].data, size_of(run, t));
            sum = wire_checksum(sum, run->job->tensors[t].data, size_of(run, t));
        }
    }
    if (sum != ran->checksum)
        return fail(err, ERR_UNAVAILABLE, "its result in shared memory fails the checksum");
    struct report_context context = {run->net, &run->group->wire.layers,
                                     core->processor->hello.cores[core->index].clock_khz,
                                     elapsed_ns};
    return reply_check_report(report, ran, &context, run->job, err);
}

/* A group's first frame is judged by the announced speed, and later ones by its slowest. */
static uint64_t allowed_ns(const struct run_context *run)
{
    uint64_t allowed = groups_allowance_ns(run->core, run->group->frame_work);
    uint64_t slowest = run->group->slowest_ns[run->core->id];
    if (slowest)
        allowed = CLAMP(allowed, 2 * slowest, HANG_FACTOR * slowest);
    return allowed + groups_allowance_ns(run->core, run->group->load_work);
}

static bool exchange(struct run_context *run, struct error *err)
{
    struct remote_core *core = run->core;
    struct wire_request request = {
        .header.type = WIRE_RUN, .group = run->group->wire, .frame = run->frame};
    struct wire_reply reply;
    uint64_t allowed = allowed_ns(run);
    uint64_t *slowest = &run->group->slowest_ns[core->id];
    uint64_t start = clock_ns();
    if (!remote_core_call(core, &request, allowed, &reply, err)) {
        /* It may only have been slow, so the next frame gets the full allowance. */
        *slowest = 0;
        return false;
    }
    uint64_t elapsed = clock_ns() - start;
    if (reply.header.status != WIRE_OK)
        return remote_core_fail_by_refusal(core, &reply, err);
    if (!read_result(run, &reply.ran, elapsed, err))
        return remote_core_fail(core, err);
    *slowest = MAX(*slowest, elapsed);
    remote_core_note_success(core);
    return true;
}

bool job_run(struct group_store *store, struct remote_core *core, struct remote_group *group,
             struct group_job *job, struct error *err)
{
    if (!remote_core_take_ready_turn(core, err))
        return false;
    struct run_context run = {store, core,
                              group, group->prepared.spec.net,
                              job,   {.count_saturation = job->count_saturation}};
    bool done = find_room(&run, err);
    if (done) {
        write_input(&run);
        done = exchange(&run, err);
        if (!done)
            groups_pin(store, group, core);
        else if (core->trace_block.span.size)
            groups_unpin(store, core);
    }
    remote_core_end_turn(core);
    return done;
}
