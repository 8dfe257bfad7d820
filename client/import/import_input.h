/* How pictures become each input's elements, and what the float model makes of those. */
#pragma once

#include "client/import/passes/passes.h"
#include "client/import/source.h"

/* What the user says. An item is VALUE for every input, or NAME=VALUE for one. */
struct input_flags {
    struct text_list preset, order, mean, scale, fit, resize, pad;
};

struct input_choice {
    struct preprocess preprocess;
    struct normalisation seen; /* the float model sees (pixel - mean) * scale */
    bool is_stated;            /* somebody has said so; otherwise it is only the default */
    struct input_format format;
};

/* Fails on a value that cannot be read. */
bool input_flags_check(const struct input_flags *flags, struct error *err);

/* Fails on a NAME that is none of the graph's inputs. */
bool input_flags_check_names(const struct input_flags *flags, const struct graph *graph,
                             struct error *err);

/* Changes `preprocess`, `seen` and `is_stated` as far as the flags speak of this input. */
bool input_flags_apply(const struct input_flags *flags, const char *name, struct shape shape,
                       struct input_choice *choice, struct error *err);

/* For a tensor of the source's graph: what the source or its config says, and then the flags. */
bool input_choose(const struct source *source, int tensor, const struct input_flags *flags,
                  struct input_choice *choice, struct error *err);

/* Fails unless the normalisation is stated, and is plausible for pixels of 0 to 255. */
bool input_check_stated(const struct input_choice *choice, const char *name, struct error *err);
bool input_check_plausible(const struct input_choice *choice, struct error *err);

/* The tensor of input `index`, counted in the order of the nodes, as the network's inputs are. */
int input_tensor(const struct graph *graph, int index);
