#include "board/ti_opencl/history.h"
#include "board/ti_opencl/ti_opencl.h"

#define FIELD(name) offsetof(struct ti_opencl_options, name)

static bool check_history(const char *text, struct error *err)
{
    struct history_setting unused;
    return ti_history_parse(&(struct ti_opencl_options){.history = text}, &unused, err);
}

static const struct option_spec specs[] = {
    {"ti-param-heap", OPTION_SIZE, FIELD(param_heap), "SIZE", "CMEM for each core's weights",
     64 << 10, 1 << 30},
    {"ti-network-heap", OPTION_SIZE, FIELD(network_heap), "SIZE",
     "CMEM for each core's tensors; left out, 64M or as much of that as fits", 64 << 10, 1 << 30},
    {"ti-history", OPTION_TEXT, FIELD(history), "MODE",
     "how stored ranges are kept from following earlier frames: auto finds the setting that "
     "freezes them or else uses fresh, fresh loads the model anew for each frame, and 20,5 is "
     "TI's running average",
     .check = check_history},
    {"ti-margin", OPTION_INT, FIELD(margin), "PERCENT", "widens the ranges after the first frame",
     0, 100},
    {"ti-timeout-ms", OPTION_INT, FIELD(timeout_ms), "MS",
     "time allowed to a frame, on top of four times its estimate", 1, 600000},
    {"ti-library", OPTION_TEXT, FIELD(library), "FILE",
     "TI's OpenCL runtime; left out, libTIOpenCL.so.1 or else libOpenCL.so.1"},
    {"ti-worker", OPTION_TEXT, FIELD(worker), "PROGRAM",
     "the program that loads it; left out, the tidld-ti-worker beside tidld"},
    {"ti-reclaim", OPTION_TEXT, FIELD(reclaim), "PROGRAM",
     "run with -c to free the CMEM of a worker that died; left out, ti-mct-heap-check"},
    {0},
};

struct option_set ti_opencl_option_set(struct ti_opencl_options *options)
{
    return (struct option_set){specs, options, "The ti-opencl backend"};
}
