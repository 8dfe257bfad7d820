#include "board/ti_opencl/worker/tensors.h"

#include <string.h>

struct planes {
    uint8_t *first; /* element */
    size_t channels, height, width;
    size_t row_pitch, channel_pitch;
};

/* `buf` is a copy, as the core could change the original after it has been checked. */
static bool locate(const struct ti_session *session, struct tidl_buf buf,
                   const struct ti_port *port, struct planes *planes, struct error *err)
{
    uint64_t rows = (uint64_t)buf.channels * buf.height;
    if (buf.rois != 1 || rows > port->bytes || rows * buf.width != port->bytes)
        return fail(err, ERR_UNAVAILABLE,
                    "TI's firmware takes layer %d's %u bytes for %u of %ux%ux%u", (int)port->layer,
                    port->bytes, buf.rois, buf.channels, buf.height, buf.width);
    uint64_t channel_pitch = (uint64_t)buf.plane_width * buf.plane_height / buf.channels;
    uint64_t first = buf.offset + ((uint64_t)buf.plane_width + 1) * TIDL_BORDER;
    uint64_t plane_span = (uint64_t)(buf.height - 1) * buf.plane_width + buf.width;
    uint64_t heap = session->claim.network_heap;
    bool overlaps = (buf.height > 1 && buf.plane_width < buf.width) ||
                    (buf.channels > 1 && channel_pitch < plane_span);
    if (overlaps || channel_pitch > heap || plane_span > heap ||
        first + (buf.channels - 1) * channel_pitch + plane_span > heap)
        return fail(err, ERR_UNAVAILABLE,
                    "TI's firmware puts layer %d in planes of %ux%u at offset %u, which do not fit "
                    "it or the heap",
                    (int)port->layer, buf.plane_width, buf.plane_height, buf.offset);
    *planes = (struct planes){
        session->network_heap + first, buf.channels, buf.height, buf.width, buf.plane_width,
        (size_t)channel_pitch};
    return true;
}

static uint8_t *row_of(const struct planes *planes, size_t row)
{
    return planes->first + row / planes->height * planes->channel_pitch +
           row % planes->height * planes->row_pitch;
}

/* The index of the first Buf from `from` on that holds the port's tensor, or -1. */
static int find_buf(const struct tidl_buf *bufs, uint32_t count, const struct ti_port *port,
                    int from)
{
    for (int i = from; i < (int)MIN(count, TIDL_MAX_BUFS); i++) {
        if (bufs[i].id == (uint32_t)port->id)
            return i;
    }
    return -1;
}

static bool fail_missing(const struct ti_port *port, struct error *err)
{
    return fail(err, port->role == TI_TRACED ? ERR_UNSUPPORTED : ERR_UNAVAILABLE,
                "TI's firmware has no buffer for layer %d%s", (int)port->layer,
                port->role == TI_TRACED ? "; leave it out of the trace" : "");
}

/* A tensor that several layers read may be listed once for each. */
static bool put_input(struct ti_session *session, const struct ti_port *port,
                      const uint8_t *elements, struct error *err)
{
    const struct tidl_init *init = session->init;
    int i = find_buf(init->inputs, init->input_count, port, 0);
    if (i < 0)
        return fail_missing(port, err);
    for (; i >= 0; i = find_buf(init->inputs, init->input_count, port, i + 1)) {
        struct planes planes;
        if (!locate(session, init->inputs[i], port, &planes, err))
            return false;
        for (size_t row = 0; row < planes.channels * planes.height; row++)
            memcpy(row_of(&planes, row), elements + row * planes.width, planes.width);
        session->process->q[i] = port->q;
    }
    return true;
}

bool ti_tensors_put(struct ti_session *session, struct ports ports, const uint8_t *elements,
                    struct error *err)
{
    for (const struct ti_port *port = ports.items; port < ports.items + ports.count; port++) {
        if (port->role != TI_INPUT)
            continue;
        if (!put_input(session, port, elements, err))
            return false;
        elements += port->bytes;
    }
    return true;
}

static bool get_output(const struct ti_session *session, const struct ti_port *port,
                       struct buffer *out, struct error *err)
{
    bool traced = port->role == TI_TRACED;
    const struct tidl_buf *bufs =
        traced ? session->trace + port->file_layer * TIDL_MAX_BUFS : session->init->outputs;
    int i = find_buf(bufs, traced ? TIDL_MAX_BUFS : session->init->output_count, port, 0);
    if (i < 0)
        return fail_missing(port, err);
    struct planes planes;
    if (!locate(session, bufs[i], port, &planes, err))
        return false;
    buffer_append(out, traced ? &bufs[i].q : &session->process->q[i], sizeof(int32_t));
    for (size_t row = 0; row < planes.channels * planes.height; row++)
        buffer_append(out, row_of(&planes, row), planes.width);
    return true;
}

bool ti_tensors_get(const struct ti_session *session, struct ports ports, struct buffer *out,
                    struct error *err)
{
    for (uint32_t i = 0; i < ports.count; i++) {
        if (ports.items[i].role != TI_INPUT && !get_output(session, &ports.items[i], out, err))
            return false;
    }
    return buffer_check(out, err);
}
