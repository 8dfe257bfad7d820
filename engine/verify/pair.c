/* Whether a net.bin and a param.bin were written together. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "engine/verify/verify.h"

static struct file_digest digest_of(struct bytes content)
{
    uint8_t hash[crypto_hash_sha256_BYTES];
    struct file_digest digest;
    crypto_hash_sha256(hash, content.data, content.size);
    sodium_bin2hex(digest.hex, sizeof digest.hex, hash, sizeof hash);
    return digest;
}

void verify_record_digests(struct net_files files, struct meta *meta)
{
    meta->net_digest = digest_of(files.net);
    meta->param_digest = digest_of(files.param);
}

static bool check_digest(const char *name, struct bytes content, const struct file_digest *recorded,
                         struct error *err)
{
    if (!recorded->hex[0] || !content.data ||
        strcasecmp(digest_of(content).hex, recorded->hex) == 0)
        return true;
    return fail(err, ERR_INVALID_MODEL,
                "%s is not the file that " PACKAGE_META_FILE " was written with, by its SHA-256; "
                "copy all three files of the package, or import the model again",
                name);
}

enum { LEVELS = 256, FEWEST_WEIGHTS = 2048 };

struct quartiles {
    int least, lower, median, upper, greatest;
};

/* In 256ths of the stored type's range, whatever its width. */
static struct quartiles quartiles_of(const struct params *weights, int shift)
{
    size_t counts[LEVELS] = {0}, below = 0;
    for (size_t i = 0; i < weights->count; i++)
        counts[MIN((params_weight(weights, i) + weights->zero) >> shift, LEVELS - 1)]++;
    struct quartiles found = {0};
    for (int level = 0; level < LEVELS; below += counts[level++]) {
        found.least = below == 0 ? level : found.least;
        found.lower = 4 * (uint64_t)below < weights->count ? level : found.lower;
        found.median = 2 * (uint64_t)below < weights->count ? level : found.median;
        found.upper = 4 * (uint64_t)below < 3 * (uint64_t)weights->count ? level : found.upper;
        found.greatest = below < weights->count ? level : found.greatest;
    }
    return found;
}

static int shift_to_levels(const struct params *weights)
{
    int32_t greatest = 0;
    for (size_t i = 0; weights->width > 1 && i < weights->count; i++)
        greatest = MAX(greatest, params_weight(weights, i) + weights->zero);
    int shift = 0;
    while (greatest >> shift >= LEVELS)
        shift++;
    return shift;
}

/*
 * Trained weights gather around zero, so their median lies at the zero point that net.bin gives.
 * Only layers that look trained are judged: many weights, over the whole range, with a sharp peak.
 */
static bool check_zero_points(const struct net *net, struct error *err)
{
    int judged = 0, off = 0, worst = 0, worst_distance = 0;
    for (int i = 0; i < net->layer_count; i++) {
        const struct layer *layer = &net->layers[i];
        if ((layer->type != LAYER_CONVOLUTION && layer->type != LAYER_INNER_PRODUCT) ||
            layer->weights.count < FEWEST_WEIGHTS)
            continue;
        int shift = shift_to_levels(&layer->weights);
        struct quartiles found = quartiles_of(&layer->weights, shift);
        int spread = found.upper - found.lower;
        if (found.greatest - found.least < LEVELS / 2 || spread > LEVELS / 6)
            continue;
        int64_t distance = llabs((int64_t)found.median - (layer->weights.zero >> shift));
        judged++;
        off += distance > 3 + spread / 4;
        if (distance > worst_distance)
            worst = i, worst_distance = (int)MIN(distance, INT32_MAX);
    }
    return off < 2 || 4 * off < judged ||
           fail(err, ERR_INVALID_MODEL,
                "the weights belong to another network of the same shape: in %d of %d layers they "
                "are not centred on its zero points, by %d of 256 steps in layer %d; use the two "
                "files that were written together",
                off, judged, worst_distance, worst);
}

bool verify_pair(struct net_files files, const struct net *net, const struct meta *meta,
                 struct error *err)
{
    if (!check_digest(PACKAGE_NET_FILE, files.net, &meta->net_digest, err) ||
        !check_digest(PACKAGE_PARAM_FILE, files.param, &meta->param_digest, err))
        return false;
    bool is_proven = meta->net_digest.hex[0] && meta->param_digest.hex[0];
    return is_proven || !net->has_params || check_zero_points(net, err);
}
