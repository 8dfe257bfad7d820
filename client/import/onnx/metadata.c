/* What exporters write into a model's metadata_props. */
#include "client/import/onnx/onnx.h"

#include <stdlib.h>
#include <string.h>

enum { YOLO_PAD = 114 };

/* YOLO's exporters print Python's {0: 'person', 1: 'bicycle'}. Anything else gives no labels. */
static bool read_names(struct builder *b, const char *text)
{
    struct pool *pool = &b->graph->pool;
    size_t most = 0;
    for (const char *at = text; *at; at++)
        most += *at == ':';
    struct labels labels = {POOL_NEW(pool, struct label, most, b->err)};
    if (!labels.items)
        return false;
    while (*text == (labels.count ? ',' : '{')) {
        char *name;
        if (strtoul(text + 1, &name, 10) != labels.count || strncmp(name, ": ", 2) != 0 ||
            (name[2] != '\'' && name[2] != '"') || !(text = strchr(name + 3, name[2])))
            return true;
        if (!(labels.items[labels.count++].name =
                  pool_copy(pool, name + 3, (size_t)(text++ - name - 3), b->err)))
            return false;
    }
    if (*text == '}')
        b->description->labels = labels;
    return true;
}

bool onnx_describe(struct builder *b, const Onnx__Model *model)
{
    Onnx__Entry *const *entries = model->metadata_props;
    size_t count = model->n_metadata_props;
    if (strcmp(onnx_entry(entries, count, "author", ""), "Ultralytics") == 0) {
        b->description->has_normalisation = true;
        b->description->normalisation =
            (struct normalisation){.scale = {1 / 255.0, 1 / 255.0, 1 / 255.0}};
        bool classifies = strcmp(onnx_entry(entries, count, "task", ""), "classify") == 0;
        b->description->fit = classifies ? FIT_COVER : FIT_LETTERBOX;
        b->description->pad = classifies ? 0 : YOLO_PAD;
    }
    return read_names(b, onnx_entry(entries, count, "names", ""));
}
