/* tidld --doctor: whether a board is ready for each backend, and how to fix what is not. */
#pragma once

#include "board/remoteproc/remoteproc.h"
#include "board/ti_opencl/ti_opencl.h"

struct doctor_options {
    const char *backend; /* a board backend's name; anything else stands for both */
    const char *root;    /* stands before every path; NULL on a board */
    struct remoteproc_options remoteproc;
    struct ti_opencl_options ti_opencl;
};

/* Prints the findings. True if a backend that it checked can work. */
bool doctor_run(const struct doctor_options *options, FILE *out);

/* Rewrites the addresses in the installed firmware to those of the board's device tree. */
bool doctor_fit_firmware(const struct remoteproc_options *options, FILE *out, struct error *err);
