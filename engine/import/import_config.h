/* The config file of TI's import tool. */
#pragma once

#include "base/options.h"

/* A value for each layer of the net.bin, Data layers included. Empty if the key is absent. */
struct layer_list {
    const int32_t *values;
    int count;
    int line;
};

/* Paths have forward slashes, and those of inputs are resolved. An absent one is NULL. */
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
    int32_t width, height, channels;                  /* inWidth and so on; 0 if absent */
    struct layer_list groups;                         /* layersGroupId */
    struct layer_list kernel_types;                   /* conv2dKernelType */
};

/* `path` names the file in messages and anchors relative paths. */
bool import_config_parse(struct pool *pool, const char *path, struct bytes content,
                         struct import_config *config, struct text_list *warnings,
                         struct error *err);

/* Whether a file that starts so is such a config. */
bool import_config_recognise(struct bytes start);

/* Each replaces a path as written with where the file is, or fails with ERR_NOT_FOUND. */
bool import_config_find_network(struct pool *pool, struct import_config *config, struct error *err);
bool import_config_find_weights(struct pool *pool, struct import_config *config, struct error *err);
