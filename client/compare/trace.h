/* Every layer's output for one frame, from a run or from a folder of dumps. */
#pragma once

#include "base/endian.h"
#include "engine/meta/meta.h"
#include "engine/run/plan.h"

struct traced {
    struct tensor tensor; /* `producer` is -1 and `q` is 0 where they are unknown */
    uint8_t *data;
    bool untyped;  /* a dump that does not say whether it is signed; it is held as u8 */
    bool plus_128; /* an untyped dump of TI's import tool, which adds 128 if it is signed */
    bool partial;  /* only a bias or scale reads it, which another source may have merged in */
    const char *name, *type;      /* of the layer; may be NULL */
    struct meta_tensor described; /* zeroed if no meta describes it */
};

struct trace {
    struct traced *items; /* in running order */
    int count;
    const struct net *net; /* that gave it; NULL if its weights are not at hand */
};

/* Runs a package's network on a raw frame. */
bool trace_run(struct pool *pool, const struct net *net, const struct meta *meta,
               enum range_mode range, const uint8_t *frame, struct trace *trace, struct error *err);

/* Runs only the layer that makes `output`, on the inputs in `run`, and sets its data and Q. */
bool trace_run_layer(struct pool *pool, const struct net *net, enum range_mode range,
                     struct run *run, struct traced *output, struct error *err);

/* Reads trace_dump_ID_WxH.bin with its .info, or else trace_dump_ID_WxH.y. */
bool trace_read_folder(struct pool *pool, const char *folder, struct trace *trace,
                       struct error *err);

/* Gives a folder's dumps the shapes, types, names and order of another trace of their network. */
bool trace_describe(struct trace *dumps, const struct trace *known, struct error *err);

/* NULL if there is none with this dataId. */
struct traced *trace_find(const struct trace *trace, int32_t id);

/* Settles the type of an untyped dump, and takes the import tool's offset off. */
void traced_set_type(struct traced *traced, enum dtype dtype);

static inline float traced_element(const struct traced *traced, size_t i)
{
    enum dtype dtype = traced->tensor.dtype;
    return dtype == DTYPE_F32 ? load_le_float(traced->data + 4 * i)
                              : (float)element_value(dtype, traced->data[i]);
}

/* The real value of one step; 1 if the Q is unknown. */
static inline double traced_step(const struct traced *traced)
{
    return traced->tensor.q > 0 ? q_scale(traced->tensor.q) : 1;
}

/* Between element i's value in steps, and the value that it stands for in the source model. */
double traced_to_source(const struct traced *traced, size_t i, double steps);
double traced_from_source(const struct traced *traced, size_t i, double value);
