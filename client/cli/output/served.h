/* How the parts of a served model are shown. */
#pragma once

#include "client/cli/output/table.h"
#include "client/lib/include/tidld.h"

/* Each kind of core has its colour. */
enum style served_core_style(const char *kind);

/* Such as "3x224x224 u8". */
struct layout_text {
    char text[96];
};
struct layout_text served_layout(const struct tidld_tensor *tensor);

/* Two cells: the multiply-accumulates, and the share of them that is not zero. */
void served_add_work(struct table *table, int64_t macs, int64_t nonzero_macs);

/* Prints its inputs, outputs, preprocessing and groups, a line each. */
bool served_print_outline(const struct tidld_model *model, struct error *err);

/* On standard error. */
void served_print_warnings(const struct tidld_model *model);
