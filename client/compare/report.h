/* A comparison in words, and as a web page. */
#pragma once

#include "client/compare/compare.h"

/* What tells our pages from other files. */
#define COMPARISON_HTML_MARK "<title>tidlctl diff</title>"

/* "layer 7 (conv3)", or "dump 7" where no model says which layer gave it. */
struct compared_label {
    char text[160];
};
struct compared_label compared_label(const struct compared_layer *layer);

/* The first at fault, else the one that adds most; NULL if none adds anything. */
const struct compared_layer *comparison_worst_layer(const struct comparison *comparison);

/* Appends the finding in a sentence or two. */
void comparison_summarise(const struct comparison *comparison, struct buffer *out);

/* Appends one page that needs no other file: the error curve, the table and the feature maps. */
bool comparison_format_html(const struct comparison *comparison, const char *const names[2],
                            struct buffer *out, struct error *err);
