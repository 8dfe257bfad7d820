/* The ways to score a model: against true classes, boxes or masks, or against another model. */
#pragma once

#include "client/cli/eval/model.h"
#include "client/compare/dataset.h"

struct evaluation {
    struct cli *cli;
    const struct eval_model *model, *reference; /* the latter only for agreement */
    int output;                                 /* the one that is scored */
    struct dataset dataset;
    const char *boxes_path; /* to write the boxes found to, or NULL */
    void *totals;           /* the task's own */
};

/* One picture that a worker has run. */
struct eval_frame {
    const struct sample *sample;
    struct pool pool;
    struct picture_region region;
    const struct prediction *predictions, *references;
    void *measured; /* the task's own, in the pool */
};

struct eval_task {
    struct postprocess_options options;
    bool (*start)(struct evaluation *evaluation, struct error *err);
    /* May be NULL. Called on any thread, for work that needs no totals. */
    bool (*measure)(const struct evaluation *evaluation, struct eval_frame *frame,
                    struct error *err);
    /* Called for one picture after another. */
    bool (*add)(struct evaluation *evaluation, const struct eval_frame *frame, struct error *err);
    /* Prints the result, or with `json` puts it there. */
    bool (*report)(struct evaluation *evaluation, json_t **json, struct error *err);
    void (*free)(struct evaluation *evaluation); /* may be NULL */
};

extern const struct eval_task eval_classes, eval_boxes, eval_masks, eval_agreement;

/* One class's result. */
struct eval_row {
    size_t index;
    uint64_t count;
    double scores[2]; /* from 0 to 1; the table is ordered by the first */
};

/* What a task calls the count and the scores. The second score may have no name. */
struct eval_columns {
    const char *titles[3], *keys[3];
};

/* Prints a table of the classes, or of the worst if they are many; with `json`, lists all there. */
bool eval_report_classes(const struct evaluation *evaluation, const struct eval_columns *columns,
                         struct eval_row *rows, size_t count, json_t **json, struct error *err);
