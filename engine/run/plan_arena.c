/*
 * One arena for a group. Tensors that are never alive together share memory: each, from the largest
 * down, takes the lowest place that is free for its whole life. Every layer's scratch is at one
 * place after them, so a frame keeps coming back to memory that is still in a cache.
 */
#include "engine/run/steps.h"

enum { MAX_ARENA_BYTES = 1 << 30 };

struct block {
    uint64_t size, offset;
    int first_layer, last_layer;
    size_t *result;
    struct block *next; /* among those placed, by offset */
};

static int last_reader(const struct net *net, int tensor)
{
    int last = net->tensors[tensor].producer;
    for (int i = last + 1; i < net->layer_count; i++)
        for (int k = 0; k < net->layers[i].input_count; k++)
            if (net->layers[i].inputs[k] == tensor)
                last = i;
    return last;
}

static void insert_by_size(struct block *blocks, int *count, struct block block)
{
    block.size = ROUND_UP(block.size, ARENA_ALIGNMENT);
    int at = (*count)++;
    for (; at > 0 && blocks[at - 1].size < block.size; at--)
        blocks[at] = blocks[at - 1];
    blocks[at] = block;
}

static int list_blocks(struct plan *plan, const struct layer_set *layers, struct block *blocks)
{
    const struct net *net = plan->net;
    int count = 0;
    for (struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        const struct layer *layer = &net->layers[step->layer];
        for (int i = 0; i < layer->output_count; i++) {
            int tensor = layer->outputs[i];
            if (!layer_set_gives(net, layers, tensor))
                insert_by_size(blocks, &count,
                               (struct block){tensor_bytes(&net->tensors[tensor]), 0, step->layer,
                                              last_reader(net, tensor), &plan->offsets[tensor]});
        }
    }
    return count;
}

static void place_block(struct block **placed, struct block *block)
{
    for (const struct block *other = *placed; other; other = other->next) {
        if (other->first_layer > block->last_layer || other->last_layer < block->first_layer)
            continue;
        if (block->offset + block->size <= other->offset)
            break;
        block->offset = MAX(block->offset, other->offset + other->size);
    }
    while (*placed && (*placed)->offset < block->offset)
        placed = &(*placed)->next;
    block->next = *placed;
    *placed = block;
}

bool plan_lay_out_arena(struct plan *plan, const struct layer_set *layers, struct error *err)
{
    struct pool scratch = {0};
    struct block *blocks = POOL_NEW(&scratch, struct block, plan->net->tensor_count, err);
    if (!blocks)
        return false;
    int count = list_blocks(plan, layers, blocks);
    struct block *placed = NULL;
    uint64_t end = 0, scratch_bytes = 0;
    for (struct block *block = blocks; block < blocks + count; block++) {
        place_block(&placed, block);
        *block->result = (size_t)block->offset;
        end = MAX(end, block->offset + block->size);
    }
    pool_free(&scratch);
    for (int i = 0; i < plan->step_count; i++)
        scratch_bytes = MAX(scratch_bytes, plan->steps[i].kernel.scratch_bytes);
    plan->scratch_offset = (size_t)end;
    end = MAX(end + ROUND_UP(scratch_bytes, ARENA_ALIGNMENT), ARENA_ALIGNMENT);
    plan->arena_bytes = (size_t)end;
    return end <= MAX_ARENA_BYTES ||
           fail(err, ERR_TOO_LARGE,
                "its activations need %llu bytes at once, and the limit is %d; import the model "
                "for a smaller picture",
                (unsigned long long)end, MAX_ARENA_BYTES);
}
