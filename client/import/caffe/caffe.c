/* A Caffe network as a whole: its inputs, the layers that deployment keeps, and its outputs. */
#include "client/import/caffe/caffe.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

/* A name that layers write to. It is an output unless something reads it after the last write. */
struct top {
    const char *name;
    bool read;
    struct top *next;
};

struct caffe_reader {
    struct caffe_layer layer;
    struct prototxt_field *net;
    const char *layer_key; /* "layer", or V1's "layers" */
    struct name_table tops;
    struct top *first_top, **last_top;
    struct name_table labels; /* blobs that only training has */
};

static bool note_top(struct caffe_reader *r, const char *name, bool read)
{
    struct builder *b = r->layer.b;
    struct top *top = (struct top *)names_get(&r->tops, name);
    if (!top) {
        if (!(top = SCRATCH(b, struct top, 1)) ||
            !names_put(&b->scratch, &r->tops, name, top, b->err))
            return false;
        top->name = name;
        *r->last_top = top;
        r->last_top = &top->next;
    }
    top->read = read;
    return true;
}

static bool add_input(struct caffe_reader *r, const char *name, struct dims dims)
{
    struct builder *b = r->layer.b;
    if (r->layer.s.failed)
        return false;
    b->output = name;
    return builder_bind(b, name, emit_input(b, dims, false));
}

static struct dims read_shape(struct caffe_settings *s, struct prototxt_field *shape)
{
    struct dims dims;
    dims.rank = settings_ints(s, shape, "dim", dims.at, DIMS_MAX_RANK);
    return dims;
}

/* Inputs declared at the top of the file, with input_shape or with four input_dim each. */
static bool read_declared_inputs(struct caffe_reader *r)
{
    struct builder *b = r->layer.b;
    struct caffe_settings *s = &r->layer.s;
    const char *names[NET_MAX_PORTS];
    int64_t sizes[4 * NET_MAX_PORTS];
    int count = settings_texts(s, r->net, "input", names, NET_MAX_PORTS);
    int size_count = settings_ints(s, r->net, "input_dim", sizes, COUNT_OF(sizes));
    if (!s->failed && size_count != 4 * count && field_count(r->net, "input_shape") != count)
        return fail(b->err, ERR_INVALID_MODEL,
                    "each input needs an input_shape or four input_dim, and '%s' lacks them",
                    count ? names[MIN(size_count / 4, count - 1)] : "");
    struct prototxt_field *shape = NULL;
    b->type = "Input";
    for (int i = 0; i < count; i++) {
        struct dims dims = {4};
        if (size_count == 4 * count)
            memcpy(dims.at, sizes + 4 * i, 4 * sizeof *sizes);
        else
            dims = read_shape(s, shape = field_next(r->net, "input_shape", shape));
        b->layer = names[i];
        if (!add_input(r, names[i], dims))
            return fail_within(b->err, "input '%s'", names[i]);
    }
    return !s->failed;
}

static bool read_input_layer(struct caffe_reader *r)
{
    struct caffe_layer *layer = &r->layer;
    struct prototxt_field *param = settings_block(&layer->s, layer->block, "input_param");
    struct prototxt_field *shape = NULL;
    for (int i = 0; i < layer->top_count; i++) {
        struct prototxt_field *next = field_next(param, "shape", shape);
        shape = next ? next : shape; /* one shape may serve all tops */
        if (!add_input(r, layer->tops[i], read_shape(&layer->s, shape)))
            return false;
    }
    return true;
}

/* A data layer does not say how many channels it gives, but the first convolution's weights do. */
static int64_t guess_channels(struct caffe_reader *r)
{
    struct caffe_layer *layer = &r->layer;
    for (struct prototxt_field *next = layer->block;
         (next = field_next(r->net, r->layer_key, next));) {
        struct prototxt_field *param = settings_block(&layer->s, next, "convolution_param");
        const char *name = settings_text(&layer->s, next, "name");
        if (!param)
            continue;
        if (!name || !caffe_blob_count(layer->weights, name))
            break;
        int64_t each = caffe_blob_dims(layer->weights, name, 0).at[1];
        return CLAMP(each, 1, WINDOW_MAX) * settings_int(&layer->s, param, "group", 1);
    }
    return 3;
}

/* Notes that only training has the layer's tops from `first` on. */
static bool mark_as_training(struct caffe_reader *r, int first)
{
    struct caffe_layer *layer = &r->layer;
    for (int i = first; i < layer->top_count; i++)
        if (!names_put(&layer->b->scratch, &r->labels, layer->tops[i], layer, layer->b->err))
            return false;
    return true;
}

/* The first top of a training file's data layer stands for the picture, and the rest are labels. */
static bool read_data_layer(struct caffe_reader *r)
{
    struct caffe_layer *layer = &r->layer;
    struct builder *b = layer->b;
    struct prototxt_field *transform = settings_block(&layer->s, layer->block, "transform_param");
    int32_t side = settings_int(&layer->s, transform, "crop_size", 0);
    struct dims dims = {4, {1, guess_channels(r), side, side}};
    struct prototxt_field *memory = settings_block(&layer->s, layer->block, "memory_data_param");
    static const char *const memory_keys[] = {"channels", "height", "width"};
    for (int i = 0; memory && i < 3; i++)
        dims.at[i + 1] = settings_int(&layer->s, memory, memory_keys[i], 0);
    return mark_as_training(r, 1) && add_input(r, layer->tops[0], dims) &&
           builder_warn(b,
                        "layer '%s' reads training data and is taken as the input; give the mean "
                        "and scale of its transform_param with --mean and --scale",
                        b->layer);
}

/* In deployment: phase TEST, level 0, and the stage that DIGITS calls "deploy". */
static bool rule_holds(struct caffe_settings *s, struct prototxt_field *rule)
{
    static const char *const phases[] = {"TRAIN", "TEST", NULL};
    bool holds = settings_choice(s, rule, "phase", phases, 1) == 1 &&
                 settings_int(s, rule, "min_level", 0) <= 0 &&
                 settings_int(s, rule, "max_level", 0) >= 0;
    for (struct prototxt_field *field = rule->children; field; field = field->next) {
        bool deploy = field->value && strcmp(field->value, "deploy") == 0;
        holds &= strcmp(field->name, deploy ? "not_stage" : "stage") != 0;
    }
    return holds;
}

static bool is_deployed(struct caffe_settings *s, struct prototxt_field *block)
{
    bool included = field_count(block, "include") == 0;
    for (struct prototxt_field *rule = NULL; (rule = field_next(block, "include", rule));)
        included |= rule_holds(s, rule);
    for (struct prototxt_field *rule = NULL; (rule = field_next(block, "exclude", rule));)
        included &= !rule_holds(s, rule);
    return included;
}

/* V1's types are an enum, which may be written as numbers. */
static const char *spell_type(const char *type)
{
    char *end;
    const char *named = caffe_numbered_type(strtoul(type, &end, 10));
    return !*end && named ? named : type;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcasecmp(text + strlen(text) - strlen(end), end) == 0;
}

/* Whether a setting leaves the results of inference as they are. */
static bool is_harmless(const char *name)
{
    static const char *const prefixes[] = {"backward_",      "blob_share_mode",
                                           "blobs_lr",       "conv_algos",
                                           "cudnn_",         "debug",
                                           "engine",         "force_nd",
                                           "forward_",       "loss_",
                                           "moving_average", "phase",
                                           "propagate_down", "quantization_param",
                                           "random_seed",    "save_",
                                           "stable_prod",    "transform_param",
                                           "visualize",      "weight_decay"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return strcmp(name, "param") == 0 || ends_with(name, "filler");
}

/* A misspelt setting, or one from an unknown fork, would otherwise change the network unseen. */
static bool check_all_read(struct builder *b, const struct prototxt_field *block)
{
    for (const struct prototxt_field *field = block->children; field; field = field->next) {
        bool is_rule = strcmp(field->name, "include") == 0 || strcmp(field->name, "exclude") == 0;
        /* Caffe passes over another type's block too. */
        if (is_rule || is_harmless(field->name) || (!field->value && !field->children) ||
            (!field->used && caffe_is_param_of_a_type(field->name)))
            continue;
        if (!field->used)
            return fail(b->err, ERR_UNSUPPORTED,
                        "'%s' on line %d is not a known setting, and may change the results; "
                        "correct its spelling, or remove it if it serves only training",
                        field->name, field->line);
        if (!check_all_read(b, field))
            return false;
    }
    return true;
}

static bool build_layer(struct caffe_layer *layer, const struct caffe_type *type)
{
    struct builder *b = layer->b;
    int count = layer->bottoms.count;
    if (count < type->least_bottoms || count > type->most_bottoms)
        return fail(b->err, ERR_INVALID_MODEL, "it has %d bottoms, and takes at %s %d", count,
                    count < type->least_bottoms ? "least" : "most",
                    count < type->least_bottoms ? type->least_bottoms : type->most_bottoms);
    bool known = values_known(layer->bottoms) || type->nominal == NODE_UNSUPPORTED;
    layer->x = count ? layer->bottoms.items[0] : NULL;
    layer->param = type->param ? settings_block(&layer->s, layer->block, type->param) : NULL;
    b->output = layer->tops[0];
    int before = b->graph->node_count;
    const struct value *made =
        known ? type->build(layer) : emit_unknown(b, type->nominal, layer->bottoms);
    if (!made || layer->s.failed)
        return false;
    bool refused = !known || builder_refused_since(b, before);
    if (refused)
        caffe_skip_blobs(layer, b->layer);
    /* A PriorBox is refused only until a DetectionOutput takes it in. */
    if ((!refused || made->priors) && !check_all_read(b, layer->block))
        return false;
    if (made == &caffe_tops_bound)
        return true;
    for (int i = 1; i < layer->top_count; i++) {
        b->output = layer->tops[i];
        const struct value *more =
            known && type->nominal != NODE_UNSUPPORTED
                ? emit_unsupported(b, layer->bottoms, UNKNOWN_DIMS, "TIDL's has only one top")
                : emit_unknown(b, NODE_IDENTITY, ONLY(made));
        if (!builder_bind(b, layer->tops[i], more))
            return false;
    }
    return builder_bind(b, layer->tops[0], made);
}

/* Leaves out a layer that only training needs; what it writes is then only for training too. */
static bool leave_out(struct caffe_reader *r)
{
    struct caffe_layer *layer = &r->layer;
    struct builder *b = layer->b;
    caffe_skip_blobs(layer, b->layer);
    return mark_as_training(r, 0) &&
           builder_warn(b, "layer '%s' (%s) serves training, and is left out", b->layer, b->type);
}

static bool read_computing_layer(struct caffe_reader *r)
{
    struct caffe_layer *layer = &r->layer;
    struct builder *b = layer->b;
    const char *names[CAFFE_MAX_BLOBS];
    int count = settings_texts(&layer->s, layer->block, "bottom", names, CAFFE_MAX_BLOBS);
    if (layer->s.failed)
        return false;
    bool training = ends_with(b->type, "Loss") || ends_with(b->type, "Accuracy");
    bool silence = caffe_same_type(b->type, "Silence");
    for (int i = 0; i < count; i++)
        training |= !silence && names_get(&r->labels, names[i]);
    if (training)
        return leave_out(r);
    if (!(layer->bottoms.items = SCRATCH(b, const struct value *, count)))
        return false;
    layer->bottoms.count = count;
    for (int i = 0; i < count; i++)
        if ((!silence && !(layer->bottoms.items[i] = builder_find(b, names[i]))) ||
            !note_top(r, names[i], true))
            return false;
    if (silence)
        return true;
    if (layer->top_count == 0)
        return fail(b->err, ERR_INVALID_MODEL, "it has no top");
    for (int i = 0; i < layer->top_count; i++)
        if (!note_top(r, layer->tops[i], false))
            return false;
    return build_layer(layer, caffe_find_type(b->type));
}

static bool read_layer(struct caffe_reader *r, struct prototxt_field *block)
{
    struct caffe_layer *layer = &r->layer;
    struct builder *b = layer->b;
    layer->block = block;
    layer->top_count = settings_texts(&layer->s, block, "top", layer->tops, CAFFE_MAX_BLOBS);
    const char *name = settings_text(&layer->s, block, "name");
    const char *type = settings_text(&layer->s, block, "type");
    bool deployed = is_deployed(&layer->s, block);
    if (name && !deployed)
        caffe_skip_blobs(layer, name);
    if (layer->s.failed || !deployed)
        return !layer->s.failed;
    if (!type)
        return fail(b->err, ERR_INVALID_MODEL, "line %d: the layer has no type%s", block->line,
                    field_count(block, "layer")
                        ? "; convert this file of 2013 with Caffe's upgrade_net_proto_text"
                        : "");
    b->layer = name && *name ? name : layer->top_count ? layer->tops[0] : "";
    b->type = spell_type(type);
    bool ok =
        caffe_same_type(b->type, "Input") ? read_input_layer(r)
        : ends_with(b->type, "Data") && layer->top_count && !caffe_same_type(b->type, "DummyData")
            ? read_data_layer(r)
            : read_computing_layer(r);
    if (ok)
        return true;
    builder_blame_layer(b);
    return fail_within(b->err, "line %d", block->line);
}

static bool read_network(struct caffe_reader *r)
{
    struct builder *b = r->layer.b;
    const char *text = text_decode(&b->scratch, r->layer.input->network, b->err);
    if (!text || !(r->net = prototxt_parse(&b->scratch, text, b->err)) ||
        !(r->layer.tops = SCRATCH(b, const char *, CAFFE_MAX_BLOBS)))
        return false;
    r->layer_key = field_count(r->net, "layer") ? "layer" : "layers";
    if (field_count(r->net, "layer") && field_count(r->net, "layers"))
        return fail(b->err, ERR_INVALID_MODEL,
                    "line %d: 'layers' is mixed with 'layer'; use one form",
                    field_next(r->net, "layers", NULL)->line);
    if (!field_count(r->net, r->layer_key))
        return fail(b->err, ERR_INVALID_MODEL, "there are no layers%s",
                    field_count(r->net, "base_lr")
                        ? "; this is a solver, so give the deploy prototxt"
                        : "");
    if (!read_declared_inputs(r))
        return false;
    for (struct prototxt_field *block = NULL; (block = field_next(r->net, r->layer_key, block));)
        if (!read_layer(r, block))
            return false;
    for (const struct top *top = r->first_top; top; top = top->next)
        if (!top->read && !builder_add_output(b, names_get(&b->values, top->name)))
            return false;
    return true;
}

static bool caffe_read(struct builder *b, const struct frontend_input *input)
{
    struct caffe_weights weights = {0};
    if (input->weights.data && !caffe_index_weights(b, input->weights, &weights))
        return fail_within(b->err, "%s", input->weights_path);
    struct caffe_reader reader = {{b, input, input->weights.data ? &weights : NULL, {b->err}}};
    reader.last_top = &reader.first_top;
    return (read_network(&reader) && caffe_check_all_used(b, &weights, input->weights_path)) ||
           fail_within(b->err, "%s", input->path);
}

/* Looks for a line that starts a layer. */
static bool caffe_recognise(struct bytes start)
{
    struct pool pool = {0};
    struct error ignored;
    struct text_lines lines = {text_normalise(&pool, start, &ignored)};
    bool found = false;
    for (const char *line; !found && lines.rest && (line = text_next_line(&lines));) {
        if (strncmp(line, "layer", 5) != 0)
            continue;
        line += 5 + (line[5] == 's');
        found = strchr("{<", line[strspn(line, " \t:")]) != NULL;
    }
    pool_free(&pool);
    return found;
}

const struct frontend caffe_frontend = {"Caffe", ".prototxt", ".caffemodel", caffe_recognise,
                                        caffe_read};
