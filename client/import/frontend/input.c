/* A model's inputs, in the size that the user asks for. */
#include "client/import/frontend/operators.h"

/* Sets the axes of the plane from the user's size, and checks that none is left open. */
static bool size_input(struct builder *b, struct dims *dims, int row_axis)
{
    if (dims->rank == 4 && b->width) {
        int64_t *size = &dims->at[row_axis];
        b->size_changed |=
            (size[0] > 0 && size[0] != b->height) || (size[1] > 0 && size[1] != b->width);
        size[0] = b->height;
        size[1] = b->width;
    } else if (dims->rank == 3 && b->height == 1) { /* a signal's length */
        b->size_changed |= dims->at[2] > 0 && dims->at[2] != b->width;
        dims->at[2] = b->width;
    } else if (b->width) {
        return fail(b->err, ERR_INVALID_ARGUMENT,
                    "it has %d axes, so it is no picture; leave out --size", dims->rank);
    }
    for (int i = 1; i < dims->rank; i++) {
        if (dims->at[i] > 0)
            continue;
        if (dims->rank == 4 && (i == row_axis || i == row_axis + 1))
            return fail(b->err, ERR_INVALID_ARGUMENT,
                        "the model leaves its width and height open; give them with --size WxH");
        return fail(b->err, ERR_UNSUPPORTED,
                    "the model leaves the size of axis %d open; save it with a fixed one", i);
    }
    return dims_check(*dims, b->err);
}

const struct value *emit_input(struct builder *b, struct dims dims, bool channels_last)
{
    if (dims.rank < 2 || dims.rank > 4) {
        error_set(b->err, ERR_UNSUPPORTED, "an input needs 2 to 4 axes, and this has %d",
                  dims.rank);
        return NULL;
    }
    if (b->graph->input_count == NET_MAX_PORTS)
        return invalid(b, "there are more than %d inputs", NET_MAX_PORTS);
    dims.at[0] = 1;
    if (!size_input(b, &dims, channels_last ? 1 : 2))
        return NULL;
    if (channels_last)
        dims = (struct dims){4, {1, dims.at[3], dims.at[1], dims.at[2]}};
    const struct value *x = emit_node(b, &(struct node){NODE_INPUT}, dims, dims_shape(dims));
    if (!x)
        return NULL;
    b->graph->inputs[b->graph->input_count++] = x->tensor;
    if (!channels_last)
        return x;
    struct source_step step;
    if (!step_begin(b, "nhwc", &step))
        return NULL;
    x = emit_transpose(b, x, TO_CHANNELS_LAST);
    step_end(b, &step);
    return x;
}
