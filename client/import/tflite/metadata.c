/* TFLite's metadata: a FlatBuffer of its own in one of the buffers, and a zip after the model. */
#include "base/endian.h"
#include "client/import/tflite/tflite.h"

#include <math.h>
#include <string.h>

#include "base/bytes.h"
#include "client/package/label_file.h"

enum { MODEL_METADATA = 6, ENTRY_NAME = 0, ENTRY_BUFFER, ENTRY_DATA = ENTRY_BUFFER };
enum { METADATA_SUBGRAPHS = 3, SUBGRAPH_INPUTS = 2, SUBGRAPH_OUTPUTS, SUBGRAPH_CUSTOM = 9 };
enum { TENSOR_TITLE, TENSOR_STEPS = 4, TENSOR_FILES = 6 };
enum {
    STEP_TYPE,
    STEP_OPTIONS,
    STEP_NORMALISES = 1,
    NORMALISATION_MEANS = 0,
    NORMALISATION_DEVIATIONS
};
enum { FILE_NAME, FILE_TYPE = 2, FILE_AXIS_LABELS = 2, FILE_VALUE_LABELS };

static bool same_bytes(struct bytes a, struct bytes b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static struct bytes find_metadata(struct tflite_reader *r)
{
    struct flat_vector entries = flat_vector(r->model, MODEL_METADATA, 4);
    for (size_t i = 0; i < entries.count; i++) {
        struct flat_table entry = flat_table_at(entries, (int64_t)i);
        if (same_bytes(flat_bytes(entry, ENTRY_NAME), bytes_of_text("TFLITE_METADATA")))
            return tflite_buffer(r, flat_int(entry, ENTRY_BUFFER, 4, 0));
    }
    return (struct bytes){r->model.file->content.data};
}

static struct flat_table first_subgraph(struct flat_file *metadata)
{
    return flat_table_at(flat_vector(flat_root(metadata), METADATA_SUBGRAPHS, 4), 0);
}

static void read_normalisation(struct flat_table input, struct source_description *description)
{
    struct flat_vector steps = flat_vector(input, TENSOR_STEPS, 4);
    for (size_t i = 0; i < steps.count; i++) {
        struct flat_table step = flat_table_at(steps, (int64_t)i),
                          options = flat_table(step, STEP_OPTIONS);
        struct flat_vector means = flat_vector(options, NORMALISATION_MEANS, 4);
        struct flat_vector deviations = flat_vector(options, NORMALISATION_DEVIATIONS, 4);
        if (flat_int(step, STEP_TYPE, 1, 0) != STEP_NORMALISES || !means.count || !deviations.count)
            continue;
        description->has_normalisation = true;
        for (size_t p = 0; p < PREPROCESS_PLANES; p++) {
            double mean = load_le_float(flat_items(means) + 4 * MIN(p, means.count - 1));
            double scale =
                1.0 / load_le_float(flat_items(deviations) + 4 * MIN(p, deviations.count - 1));
            description->normalisation.mean[p] = mean;
            description->normalisation.scale[p] = scale;
            description->has_normalisation &= isfinite(mean) && isnormal(scale);
        }
    }
}

/*
 * The integers of a quantised input are its pixels if its range is one of the usual ones. Another
 * range was measured after a normalisation that the file does not record.
 */
static void normalise_by_range(struct tflite_reader *r, int32_t input,
                               struct source_description *description)
{
    static const float usual[][2] = {{0, 1}, {-1, 1}, {0, 255}, {-128, 127}};
    float low = 0, high = 255;
    int64_t type = flat_int(flat_table_at(r->stored_tensors, input), TENSOR_TYPE, 1, 0);
    struct number_type numbers = tflite_number_type(type);
    if (!tflite_tensor_range(r, input, &low, &high) &&
        !(number_is_integer(numbers) && number_greatest(numbers) >= high))
        return;
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        float step = (usual[i][1] - usual[i][0]) / 255;
        if (!(fabsf(low - usual[i][0]) <= 1.5F * step && fabsf(high - usual[i][1]) <= 1.5F * step))
            continue;
        description->has_normalisation = true;
        for (size_t p = 0; p < PREPROCESS_PLANES; p++) {
            description->normalisation.scale[p] = (high - low) / 255.0;
            description->normalisation.mean[p] = round(-low * 255.0 / (high - low) * 2) / 2;
        }
    }
}

/* TFLite's own reader takes only files that the zip stores uncompressed, so a search will do. */
static struct bytes find_packed_file(struct bytes model, struct bytes name)
{
    enum { METHOD = 8, SIZE = 18, NAME_SIZE = 26, EXTRA_SIZE = 28, HEADER = 30 };
    const uint8_t *end = model.data + model.size;
    for (const uint8_t *at = model.data;
         (at = memmem(at, (size_t)(end - at), "PK\3\4", 4)) && end - at >= HEADER; at++) {
        uint64_t start = (uint64_t)HEADER + load_le16(at + NAME_SIZE) + load_le16(at + EXTRA_SIZE);
        if (load_le16(at + METHOD) == 0 && start + load_le32(at + SIZE) <= (uint64_t)(end - at) &&
            same_bytes((struct bytes){at + HEADER, load_le16(at + NAME_SIZE)}, name))
            return (struct bytes){at + start, load_le32(at + SIZE)};
    }
    return (struct bytes){0};
}

/* The first file of labels is in the default language. */
static bool read_labels(struct tflite_reader *r, struct flat_vector outputs)
{
    struct builder *b = r->b;
    for (size_t i = 0; i < MIN(outputs.count, NET_MAX_PORTS); i++) {
        struct flat_vector files = flat_vector(flat_table_at(outputs, (int64_t)i), TENSOR_FILES, 4);
        for (size_t j = 0; j < files.count; j++) {
            struct flat_table file = flat_table_at(files, (int64_t)j);
            int64_t type = flat_int(file, FILE_TYPE, 1, 0);
            if (type != FILE_AXIS_LABELS && type != FILE_VALUE_LABELS)
                continue;
            struct bytes content =
                find_packed_file(r->model.file->content, flat_bytes(file, FILE_NAME));
            struct error ignored;
            if (content.size &&
                labels_parse(&b->graph->pool, content, &b->description->labels, &ignored))
                return true;
            b->description->labels = (struct labels){0};
            return builder_warn(
                b, "the labels packed in the model cannot be read; give them with --labels");
        }
    }
    return true;
}

static bool same_normalisation(const struct normalisation *a, const struct normalisation *b)
{
    for (size_t p = 0; p < PREPROCESS_PLANES; p++)
        if (a->mean[p] != b->mean[p] || a->scale[p] != b->scale[p])
            return false;
    return true;
}

/* Whether the two give black and white nearly the same values. */
static bool normalisations_agree(const struct normalisation *a, const struct normalisation *b)
{
    const double most_levels = 16;
    for (int pixel = 0; pixel <= UINT8_MAX; pixel += UINT8_MAX)
        if (fabs((pixel - a->mean[0]) * a->scale[0] / b->scale[0] + b->mean[0] - pixel) >
            most_levels)
            return false;
    return true;
}

/* TFLite's own libraries give a quantised input the pixels, whatever its metadata says. */
static struct source_description describe_input(struct tflite_reader *r, int32_t input,
                                                struct flat_table metadata)
{
    struct source_description stated = {0}, by_range = {0};
    read_normalisation(metadata, &stated);
    normalise_by_range(r, input, &by_range);
    return stated.has_normalisation &&
                   (!by_range.has_normalisation ||
                    normalisations_agree(&stated.normalisation, &by_range.normalisation))
               ? stated
               : by_range;
}

/* One normalisation is passed on, so where the inputs differ the user must give each its own. */
static void describe_inputs(struct tflite_reader *r, struct flat_vector inputs,
                            struct flat_vector metadata)
{
    struct source_description *all = r->b->description;
    for (size_t i = 0; i < inputs.count; i++) {
        struct source_description own =
            describe_input(r, flat_int_at(inputs, (int64_t)i), flat_table_at(metadata, (int64_t)i));
        all->has_normalisation =
            own.has_normalisation &&
            (i == 0 || same_normalisation(&own.normalisation, &all->normalisation));
        if (!all->has_normalisation)
            return;
        all->normalisation = own.normalisation;
    }
}

bool tflite_describe(struct tflite_reader *r, struct flat_vector inputs)
{
    struct flat_file metadata = {find_metadata(r)};
    struct flat_table graph = first_subgraph(&metadata);
    describe_inputs(r, inputs, flat_vector(graph, SUBGRAPH_INPUTS, 4));
    return read_labels(r, flat_vector(graph, SUBGRAPH_OUTPUTS, 4));
}

static struct bytes find_custom(struct flat_table graph, const char *name)
{
    struct flat_vector entries = flat_vector(graph, SUBGRAPH_CUSTOM, 4);
    for (size_t i = 0; i < entries.count; i++) {
        struct flat_table entry = flat_table_at(entries, (int64_t)i);
        if (same_bytes(flat_bytes(entry, ENTRY_NAME), bytes_of_text(name)))
            return flat_bytes(entry, ENTRY_DATA);
    }
    return (struct bytes){0};
}

bool tflite_add_described_outputs(struct tflite_reader *r, struct flat_vector outputs, bool *added)
{
    struct flat_file metadata = {find_metadata(r)};
    struct flat_table graph = first_subgraph(&metadata);
    struct flat_file options = {find_custom(graph, "DETECTOR_METADATA")};
    *added = options.content.size > 0 && outputs.count == 2 && !r->b->is_cut;
    if (!*added)
        return true;
    struct flat_table first = flat_table_at(flat_vector(graph, SUBGRAPH_OUTPUTS, 4), 0);
    bool scores_first = same_bytes(flat_bytes(first, TENSOR_TITLE), bytes_of_text("score"));
    const struct value *offsets = tflite_tensor(r, flat_int_at(outputs, scores_first), false);
    const struct value *scores =
        offsets ? tflite_tensor(r, flat_int_at(outputs, !scores_first), false) : NULL;
    return scores && tflite_decode_by_metadata(r->b, flat_root(&options), offsets, scores);
}
