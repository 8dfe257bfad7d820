#include "engine/verify/verify.h"

bool verify_model(struct pool *pool, struct net_files files, const struct net *net,
                  struct meta *meta, struct error *err)
{
    if (!meta_check(meta, net, err) || !verify_pair(files, net, meta, err))
        return false;
    if (!meta_check_spelling(meta, err))
        return fail_within(err, PACKAGE_META_FILE);
    for (int i = 0; i < net->input_count; i++) {
        struct preprocess preprocess = meta_input_preprocess(meta, net, i);
        if (!preprocess_check(&preprocess, &net->tensors[net->inputs[i]], err))
            return fail_within(err, "the preprocessing does not suit the network");
    }
    return verify_labels(pool, net, meta, err);
}
