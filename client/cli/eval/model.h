/* A source, a package or a served name, as something that makes predictions on several threads. */
#pragma once

#include "client/cli/models/frames.h"
#include "client/import/parallel.h"
#include "engine/postprocess/prediction.h"
#include "engine/run/runner.h"

struct eval_worker {
    struct runner *runner;
    struct float_runner *float_runner;
    struct tidld *client;
    void *tail_memory;
};

struct eval_model {
    struct model_ref *ref;
    struct meta meta;      /* for post-processing */
    const struct net *net; /* tells its outputs' shapes and last layers */
    struct lowered *lowered;
    int output_count;
    const struct prediction_form *forms;
    struct eval_worker workers[PARALLEL_MAX_WORKERS];
};

/* It starts with worker 0. Close it whatever the result. */
bool eval_model_open(struct cli *cli, struct model_ref *ref, struct eval_model *model,
                     struct error *err);
bool eval_model_add_worker(struct cli *cli, struct eval_model *model, int worker,
                           struct error *err);
void eval_model_close(struct eval_model *model);

/* How many threads it can keep busy. */
int eval_model_workers(const struct cli *cli, const struct eval_model *model);

/* One for each output. They last as long as the pool, and until the worker's next frame. */
struct prediction *eval_model_predict(struct pool *pool, const struct eval_model *model, int worker,
                                      struct frame_file file, struct postprocess_options options,
                                      struct picture_region *region, struct error *err);
