#include "base/clock.h"
#include "daemon/methods/inference.h"

static void write_tensor(const struct inference *inference, int tensor, struct writer *out)
{
    const struct instance *instance = inference->call->instance;
    const struct tensor_slot *slot = &inference->frame.tensors[tensor];
    write_map(out, NULL);
    instance_describe_tensor(instance, tensor, slot->q, out);
    write_bin_lent(out, "data",
                   (struct bytes){slot->data, tensor_bytes(&instance->net->tensors[tensor])});
    write_end(out);
}

static void write_timing(const struct inference *inference, struct writer *out)
{
    const struct frame *frame = &inference->frame;
    write_map(out, "timing");
    write_real(out, "queue_us", us_of_ns(frame->queue_ns));
    write_real(out, "decode_us", us_of_ns(inference->decode_ns));
    write_real(out, "run_us", us_of_ns(frame->run_ns));
    write_real(out, "total_us", us_of_ns(clock_ns() - inference->call->arrived_ns));
    write_array(out, "groups");
    for (int i = 0; i < inference->call->instance->placement->group_count; i++) {
        write_map(out, NULL);
        write_text(out, "core", core_kind_name(frame->groups[i].kind));
        write_int(out, "core_id", frame->groups[i].core);
        write_real(out, "queue_us", us_of_ns(frame->groups[i].queue_ns));
        write_real(out, "run_us", us_of_ns(frame->groups[i].run_ns));
        write_end(out);
    }
    write_end(out);
    write_end(out);
}

static void write_region(const struct picture_region *region, struct writer *out)
{
    write_map(out, "picture");
    write_int(out, "width", region->picture_width);
    write_int(out, "height", region->picture_height);
    write_map(out, "region");
    write_real(out, "x", region->x);
    write_real(out, "y", region->y);
    write_real(out, "width", region->width);
    write_real(out, "height", region->height);
    write_end(out);
    write_end(out);
}

void inference_write(const struct inference *inference, struct writer *out)
{
    const struct version *version = inference->call->instance->version;
    const struct net *net = inference->call->instance->net;
    write_text(out, "model", version->name);
    write_int(out, "version", version->number);
    write_text(out, "digest", version->record.print.digest);

    write_array(out, "outputs");
    for (int i = 0; i < net->output_count; i++)
        write_tensor(inference, net->outputs[i], out);
    write_end(out);

    write_array(out, "trace");
    FOR_EACH_LAYER (layer, &inference->trace)
        for (int i = 0; i < net->layers[layer].output_count; i++)
            write_tensor(inference, net->layers[layer].outputs[i], out);
    write_end(out);

    if (inference->is_picture)
        write_region(&inference->region, out);
    write_timing(inference, out);
}
