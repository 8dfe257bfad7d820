#include "board/ti_opencl/group.h"

#include <stdatomic.h>
#include <string.h>

#include "base/endian.h"
#include "board/ti_opencl/worker/abi.h"
#include "engine/kernels/arithmetic.h"
#include "engine/sample/sample_nets.h"

enum { SAMPLE_SIDE = 32 };

/* TI's convention. The firmware runs the layers that have the id which it is given. */
static int32_t group_id(enum core_kind kind)
{
    return kind == CORE_EVE ? 1 : 2;
}

static bool find_crossings(struct ti_group *group, struct error *err)
{
    const struct group_spec *spec = &group->prepared.spec;
    int taken = 0, given = 0;
    for (int tensor = 0; tensor < spec->net->tensor_count; tensor++) {
        bool takes = layer_set_takes(spec->net, &spec->layers, tensor);
        bool gives = layer_set_gives(spec->net, &spec->layers, tensor);
        group->crosses[tensor] = takes || gives;
        taken += takes;
        given += gives;
    }
    if (taken > TIDL_MAX_BUFS || given > TIDL_MAX_BUFS)
        return fail(err, ERR_UNSUPPORTED,
                    "the group from layer %d takes %d tensors and gives %d, but TI's firmware "
                    "allows %d each way; split the network elsewhere",
                    layer_set_next(&spec->layers, 0), taken, given, TIDL_MAX_BUFS);
    return true;
}

static void write_group_ids(struct ti_group *group, const struct net *net,
                            const struct layer_set *layers)
{
    uint8_t *file = (uint8_t *)group->files.net.data;
    enum core_kind kind = group->prepared.spec.kind;
    uint32_t ours = group_id(kind), theirs = group_id(kind == CORE_EVE ? CORE_DSP : CORE_EVE);
    group->layer_count = net->layer_count;
    for (int layer = 0; layer < net->layer_count; layer++) {
        if (net->layers[layer].type == LAYER_DATA) {
            store_le32(file + net_file_group_offset(layer), 0);
            continue;
        }
        uint32_t id = layer_set_has(layers, layer) ? ours : theirs;
        store_le32(file + net_file_group_offset(layer), id);
        store_le32(file + net_file_core_offset(layer), id);
    }
}

/* A file of the new layout goes to the firmware as it came, but for the group ids. */
static bool take_whole_network(struct ti_group *group, struct error *err)
{
    const struct group_spec *spec = &group->prepared.spec;
    group->files = spec->files;
    if (spec->files.net.size == NET_FILE_SIZE_NEW)
        group->files.net.data =
            pool_copy(&group->pool, spec->files.net.data, NET_FILE_SIZE_NEW, err);
    else if (!net_write(&group->pool, spec->net, NET_LAYOUT_NEW, &group->files, err))
        return false;
    if (!group->files.net.data)
        return false;
    for (int i = 0; i < spec->net->tensor_count; i++)
        group->names[i] =
            (struct ti_tensor_name){spec->net->tensors[i].id, spec->net->tensors[i].producer};
    write_group_ids(group, spec->net, &spec->layers);
    return true;
}

static bool take_excerpt(struct ti_group *group, struct error *err)
{
    struct pool scratch = {0};
    struct ti_excerpt excerpt;
    bool taken = ti_excerpt_make(&scratch, &group->prepared.spec, &excerpt, group->names, err) &&
                 net_write(&group->pool, excerpt.net, NET_LAYOUT_NEW, &group->files, err);
    if (taken)
        write_group_ids(group, excerpt.net, &excerpt.layers);
    pool_free(&scratch);
    return taken;
}

struct ti_group *ti_group_create(const struct group_spec *spec, struct error *err)
{
    static atomic_uint_fast64_t last_serial;

    if (spec->range != RANGE_STORED) {
        error_set(err, ERR_UNSUPPORTED,
                  "TI's firmware has no range mode 'frame'; load the model with range 'auto', or "
                  "run it on cpu cores");
        return NULL;
    }
    struct pool pool = {.limit = spec->memory_limit};
    struct ti_group *group = POOL_NEW(&pool, struct ti_group, 1, err);
    if (!group)
        return NULL;
    group->pool = pool;
    group->prepared.spec = *spec;
    group->serial = ++last_serial;
    if (!find_crossings(group, err) ||
        !(net_is_extended(spec->net) ? take_excerpt : take_whole_network)(group, err)) {
        ti_group_destroy(group);
        return NULL;
    }
    group->prepared.host_bytes = group->pool.size;
    return group;
}

struct ti_group *ti_group_create_sample(struct pool *pool, enum core_kind kind, struct error *err)
{
    struct group_spec spec = {sample_net(pool, SAMPLE_CLASSIFIER, SAMPLE_SIDE, 1, err),
                              .kind = kind};
    if (!spec.net || !net_write(pool, spec.net, NET_LAYOUT_NEW, &spec.files, err))
        return NULL;
    for (int last = 0; spec.net->layers[last].type != LAYER_CONVOLUTION;)
        layer_set_add(&spec.layers, ++last);
    return ti_group_create(&spec, err);
}

void ti_group_destroy(struct ti_group *group)
{
    struct pool pool = group->pool;
    pool_free(&pool);
}

/* Whether a tensor goes to or from the core in this job, and if so as what. */
static bool port_of(const struct ti_group *group, const struct group_job *job, int index,
                    struct ti_port *port)
{
    const struct group_spec *spec = &group->prepared.spec;
    const struct tensor *tensor = &spec->net->tensors[index];
    bool produced = layer_set_has(&spec->layers, tensor->producer);
    *port = (struct ti_port){
        .role = !produced               ? TI_INPUT
                : group->crosses[index] ? TI_OUTPUT
                                        : TI_TRACED,
        .id = group->names[index].id,
        .file_layer = group->names[index].layer,
        .layer = tensor->producer,
        .bytes = (uint32_t)tensor_bytes(tensor),
        .q = produced ? 0 : job->tensors[index].q,
    };
    return group->crosses[index] || (produced && job->tensors[index].data);
}

bool ti_group_is_traced(const struct ti_group *group, const struct group_job *job)
{
    struct ti_port port;
    for (int tensor = 0; tensor < group->prepared.spec.net->tensor_count; tensor++) {
        if (port_of(group, job, tensor, &port) && port.role == TI_TRACED)
            return true;
    }
    return false;
}

bool ti_group_load(const struct ti_group *group, struct ti_process *process,
                   struct ti_history history, bool trace, uint64_t timeout_ns, struct error *err)
{
    const struct net_files *files = &group->files;
    struct ti_request request = {TI_LOAD, .load = {
                                              .group_id = group_id(group->prepared.spec.kind),
                                              .layer_count = group->layer_count,
                                              .param_bytes = (uint32_t)files->param.size,
                                              .history = history,
                                              .trace = trace,
                                          }};
    struct ti_reply reply;
    return ti_process_ask(process, request, timeout_ns, err) &&
           worker_socket_send(process->connection, files->net.data, files->net.size, err) &&
           worker_socket_send(process->connection, files->param.data, files->param.size, err) &&
           ti_process_reply(process, &reply, err);
}

/* The firmware ends the list with one negative row, and leaves older frames' rows behind it. */
static void clear_unused_detections(uint8_t *rows, size_t size)
{
    const size_t row_size = DETECTION_ROW * sizeof(float);
    bool ended = false;
    for (uint8_t *row = rows; row < rows + size; row += row_size) {
        ended = ended || !(load_le_float(row) >= 0);
        if (ended) {
            memset(row, 0, row_size);
            store_le_float(row, -1);
        }
    }
}

static bool receive_tensor(const struct net *net, int index, struct worker_socket connection,
                           struct tensor_slot *slot, struct error *err)
{
    const struct tensor *tensor = &net->tensors[index];
    int32_t q;
    if (!worker_socket_receive(connection, &q, sizeof q, err) ||
        !worker_socket_receive(connection, slot->data, tensor_bytes(tensor), err))
        return false;

    /* Probabilities, indexes and boxes have a scale of their own, whatever Q comes with them. */
    q = arith_passed_q(&net->layers[tensor->producer], q);
    if (tensor->dtype == DTYPE_F32)
        clear_unused_detections(slot->data, tensor_bytes(tensor));
    if (q < 0)
        return fail(err, ERR_UNAVAILABLE, "TI's firmware gave layer %d a Q of %d", tensor->producer,
                    (int)q);
    slot->q = CLAMP(q, 1, NET_MAX_Q);
    return true;
}

bool ti_group_run(const struct ti_group *group, struct ti_process *process, struct group_job *job,
                  uint64_t timeout_ns, struct error *err)
{
    const struct net *net = group->prepared.spec.net;
    struct ti_port ports[NET_MAX_TENSORS];
    int tensors[NET_MAX_TENSORS];
    uint32_t count = 0;
    for (int tensor = 0; tensor < net->tensor_count; tensor++) {
        if (port_of(group, job, tensor, &ports[count]))
            tensors[count++] = tensor;
    }

    struct ti_request request = {TI_RUN, .port_count = count};
    if (!ti_process_ask(process, request, timeout_ns, err) ||
        !worker_socket_send(process->connection, ports, count * sizeof ports[0], err))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        if (ports[i].role == TI_INPUT &&
            !worker_socket_send(process->connection, job->tensors[tensors[i]].data, ports[i].bytes,
                                err))
            return false;
    }

    struct ti_reply reply;
    if (!ti_process_reply(process, &reply, err))
        return false;
    /* The frame cannot have taken longer than it was allowed. */
    job->run_ns = MIN(reply.run_ns, timeout_ns);
    for (uint32_t i = 0; i < count; i++) {
        if (ports[i].role != TI_INPUT &&
            !receive_tensor(net, tensors[i], process->connection, &job->tensors[tensors[i]], err))
            return false;
    }
    return true;
}
