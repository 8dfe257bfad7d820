/* Every 8-bit layer rounds, so a function that a source spells out in steps becomes one table. */
#pragma once

#include "client/import/graph/graph.h"

/*
 * With `all`, also the chains that TI's own layers could run, such as hard-swish by way of ReLU6.
 * That is for networks that cannot be plain TI files anyway.
 */
bool graph_fuse_tables(struct graph *graph, bool all, struct error *err);

/*
 * Adds to a formula what an affine, activation, table or eltwise node makes of the terms
 * `arguments`, one for each of its inputs. Returns the last term.
 */
int node_add_to_formula(const struct node *node, const int *arguments, struct formula *formula);
