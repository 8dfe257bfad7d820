/* The config file of TI's import tool. */
#pragma once

#include "base/options.h"
#include "engine/image/preprocess.h"

/* A value for each layer of the net.bin, Data layers included. Empty if the key is absent. */
struct layer_list {
    const int32_t *values;
    int count;
    int line;
};

/* The values of preProcType beyond those that TI's inference configs have. */
enum { TI_PREPROCESS_CENTRED = 5, TI_PREPROCESS_TORCHVISION = 6, TI_PREPROCESS_CUSTOM = 256 };

/* Paths have forward slashes. An absent one is NULL. */
struct import_config {
    const char *path;
    const char *network_path, *weights_path;          /* inputNetFile, inputParamsFile */
    const char *output_net_path, *output_params_path; /* outputNetFile, outputParamsFile */
    const char *sample_path;                          /* sampleInData, which may not exist */
    bool raw_sample;                                  /* rawSampleInData */
    bool random_weights;                              /* randParams */
    int32_t weight_bits;                              /* numParamBits; 0 if absent */
    int32_t input_signed;                             /* inElementType: 0 or 1; -1 if absent */
    int32_t input_q;                                  /* inQuantFactor; 0 if absent */
    int32_t preprocess_type;                          /* preProcType; -1 if absent */
    struct normalisation normalisation;               /* inMean, inScale */
    int32_t width, height, channels;                  /* inWidth and so on; 0 if absent */
    struct layer_list groups;                         /* layersGroupId */
    struct layer_list kernel_types;                   /* conv2dKernelType */
};

/* Reads no file. `path` names the config in messages, and anchors relative paths later. */
bool import_config_parse(struct pool *pool, const char *path, struct bytes content,
                         struct import_config *config, struct text_list *warnings,
                         struct error *err);

/* Whether a file that starts so is such a config. */
bool import_config_recognise(struct bytes start);

/* Replaces the paths of inputs with where the files are. Missing weights that are not needed
 * become NULL, and a missing sample stays as written. */
bool import_config_find_files(struct pool *pool, struct import_config *config, bool needs_weights,
                              struct error *err);
