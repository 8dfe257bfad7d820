/*
 * Finding a model's parts that do not belong together, and would answer wrongly without a sign.
 * Call these where a model enters from a user. A version that is already stored is not judged
 * again.
 */
#pragma once

#include "engine/meta/meta.h"
#include "engine/model/net_file.h"

/* All of the checks below, and those of preprocessing, the decoder and misspelt keys. */
bool verify_model(struct pool *pool, struct net_files files, const struct net *net,
                  struct meta *meta, struct error *err);

/* The files against the meta's digests; without those, the weights against their zero points. */
bool verify_pair(struct net_files files, const struct net *net, const struct meta *meta,
                 struct error *err);

/* Sets the meta's digests to these files'. */
void verify_record_digests(struct net_files files, struct meta *meta);

/* Fits the meta's labels to the network's classes where that is unambiguous, and else refuses. */
bool verify_labels(struct pool *pool, const struct net *net, struct meta *meta, struct error *err);
