/* The result of `infer`. */
#pragma once

#include "daemon/infer/task.h"

struct infer_result {
    struct task *tasks; /* one for each model, with its result or its error */
    int task_count, unfinished;
    struct input_set inputs;
};
