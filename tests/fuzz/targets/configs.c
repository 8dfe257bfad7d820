/* The texts that people write, read from memory. The first byte says which kind. */
#include <string.h>

#include "base/text.h"
#include "client/import/import_config.h"
#include "client/package/label_file.h"
#include "client/package/normalisation.h"
#include "client/package/ti_config.h"
#include "daemon/service/tokens.h"
#include "engine/meta/meta.h"
#include "engine/place/place.h"
#include "proto/url.h"
#include "tests/fuzz/rigs/networks.h"
#include "tests/fuzz/rigs/texts.h"

static bool read_inference_config(struct pool *pool, struct bytes input, struct error *err)
{
    struct ti_config config;
    if (!ti_config_parse(pool, input, &config, err))
        return false;
    touch(bytes_of_text(config.net_file));
    touch(bytes_of_text(config.param_file));
    REQUIRE(config.preprocess_type >= 0 && config.preprocess_type < TI_PREPROCESS_TYPES);
    return true;
}

static bool read_import_config(struct pool *pool, struct bytes input, struct error *err)
{
    struct import_config config;
    struct text_list warnings = {0};
    import_config_recognise(input);
    if (!import_config_parse(pool, "import.txt", input, &config, &warnings, err))
        return false;
    touch((struct bytes){(const uint8_t *)config.groups.values,
                         (size_t)config.groups.count * sizeof(int32_t)});
    REQUIRE(config.preprocess_type < TI_PREPROCESS_TYPES);
    return true;
}

static bool read_tokens(struct pool *pool, struct bytes input, struct error *err)
{
    (void)pool;
    struct tokens tokens = {0};
    bool ok = tokens_parse(&tokens, input, err);
    REQUIRE(tokens_role(&tokens, bytes_of_text("")) == ROLE_NONE);
    tokens_free(&tokens);
    return ok;
}

/* What is written must read back, and be written the same again. */
static void rewrite_meta(struct pool *pool, const struct meta *meta)
{
    struct error err;
    struct meta again;
    struct buffer first = {0}, second = {0};
    REQUIRE_OK(meta_format(meta, &first, &err) &&
                   meta_parse(pool, buffer_bytes(&first), &again, &err) &&
                   meta_format(&again, &second, &err),
               &err);
    REQUIRE(bytes_equal(buffer_bytes(&first), buffer_bytes(&second)));
    buffer_free(&first);
    buffer_free(&second);
}

static bool read_labels(struct pool *pool, struct bytes input, struct error *err)
{
    enum { FEW = 300 };
    struct meta meta = {0};
    if (!labels_parse(pool, input, &meta.labels, err))
        return false;
    if (meta.labels.count <= FEW)
        rewrite_meta(pool, &meta);
    return true;
}

static bool read_meta(struct pool *pool, struct bytes input, struct error *err)
{
    static const uint8_t pixels[5 * 3 * 3] = {0, 255, 128};
    const struct raster raster = raster_of_pixels(pixels, 5, 3, 3);
    struct meta meta;
    if (!meta_parse(pool, input, &meta, err))
        return false;
    rewrite_meta(pool, &meta);
    uint8_t *frame = pool_alloc(pool, net_frame_bytes(small_classifier()), 1, err);
    return frame && meta_check(&meta, small_classifier(), err) &&
           meta_make_input(pool, &meta, small_classifier(), 0, &raster, NULL, frame, NULL, err);
}

static bool read_groups(struct pool *pool, struct bytes input, struct error *err)
{
    static const char *const names[NET_MAX_LAYERS] = {"data", "conv-1", "conv", "a:b"};
    struct place_target target = place_target_of_board(NULL);
    struct place_options options = {&target, .names = names};
    const char *spec = pool_copy(pool, input.data, input.size, err);
    return spec && groups_parse(pool, spec, names, NET_MAX_LAYERS, &options.request, err) &&
           placement_create(pool, small_classifier(), options, err);
}

static bool read_url(struct pool *pool, struct bytes input, struct error *err)
{
    struct url url, again;
    const char *text = pool_copy(pool, input.data, input.size, err);
    if (!text || !url_parse(text, &url, err))
        return false;
    REQUIRE_OK(url_parse(url_format(&url).text, &again, err), err);
    REQUIRE(strcmp(url_format(&url).text, url_format(&again).text) == 0);
    return true;
}

/* The values of options, and any text on its way to a terminal. */
static bool read_value(struct pool *pool, struct bytes input, struct error *err)
{
    const char *text = text_decode(pool, input, err);
    if (!text)
        return false;
    REQUIRE(text_is_utf8(bytes_of_text(text)));
    struct buffer printable = {0};
    text_append_printable(&printable, text);
    REQUIRE(!strpbrk(buffer_text(&printable), "\x1b\r\b"));
    buffer_free(&printable);

    int cores[CORE_KIND_COUNT] = {0};
    double planes[PREPROCESS_PLANES];
    uint64_t size;
    return core_counts_parse(text, cores, err) || text_to_size(text, &size, err) ||
           normalisation_parse_scale(pool, text, planes, err);
}

static const struct text_kind kinds[] = {
    {read_inference_config,
     {"numFrames = 1\npreProcType = 0 # crop\ninData = \"..\\in.y\"\r\nnetBinFile = \"net.bin\"\n"
      "paramsBinFile = param.bin\ninWidth = 224\ninHeight = 224\ninNumChannels = 3\n"
      "layerIndex2LayerGroupId = { {12, 2}, {13, 2} }\n"}},
    {read_import_config,
     {"\xef\xbb\xbfrandParams = 0\nmodelType = 0\nquantizationStyle = 1\nnumParamBits = 8\n"
      "inputNetFile = \"a\\deploy.prototxt\"\ninputParamsFile = \"NA\"\nsampleInData = x.png\n"
      "outputNetFile = net.bin\ninElementType = 1\ninQuantFactor = 32640\npreProcType = 2\n"
      "inWidth = 32\nlayersGroupId = 0 1 1\t2\nconv2dKernelType = 0 0 1\n"}},
    {read_tokens, {"# who may\nadmin 0123456789abcdef0123\r\ninfer\tfedcba9876543210fedc\n"}},
    {read_labels,
     {"n01440764 tench, Tinca tinca\nn01443537 goldfish\n", "0: cat\n1: dog\n\n",
      "{\"objects\": [{\"label\": \"road\",\n\"color_bgr\": [1, 2, 3]}]}",
      "{\"0\": [\"n01\", \"cat\"],\n\"2\": \"dog\"}", "[\"cat\", \"dog\"]",
      "item {\n name: \"a\"\n label: 1\n display_name: \"A\"\n}\nitem { id: 3 name: 'b' }\n"}},
    {read_meta,
     {"{\"format\": 1, \"preprocess\": {\"ti_type\": 2}, \"raw_planes\": 1, \"more\": [1.5]}",
      "{\"preprocess\": {\"order\": \"rgb\", \"fit\": \"cover\", \"resize\": [20, 30],\n"
      "\"mean\": [1, 2, 3], \"scale\": 0.5}}",
      "{\"preprocess\": {\"fit\": \"centre\", \"crop_fraction\": 0.5}}",
      "{\"preprocess\": {\"fit\": \"letterbox\", \"pad\": 114}, \"name\": \"n\",\n"
      "\"labels\": [\"a\", {\"label\": \"b\", \"id\": \"n1\", \"color_bgr\": [1, 2, 3]}]}",
      "{\"source\": {\"file\": \"f\", \"mean\": 1, \"scale\": [1, 2, 3], \"random_seed\": 4},\n"
      "\"layers\": [{\"name\": \"in\", \"outputs\": [{\"name\": \"x\", \"source\": \"x\",\n"
      "\"gains\": [1, 2, 0.5], \"offsets\": [0, 1, 2]}]},\n"
      "\"a\", \"b\", \"c\", \"d\", \"e\", \"f\", \"g\"]}"}},
    {read_groups, {"1-2+4:eve,3:dsp,5-6:cpu", "conv-1-conv:dsp, 3-6:cpu", "auto"}},
    {read_url, {"tcp://[::1]:5729", "ipc:///run/tidld.sock", "board:80", "tcp://*:0"}},
    {read_value, {"eve=2,dsp=2,cpu=1", "16M", "1/255,0.5,2", "\xff\xfe\x31\x20\x3d\xd8\x01\xde"}},
};

static void run(struct pool *pool, struct bytes input)
{
    texts_run(kinds, COUNT_OF(kinds), pool, input);
}

static void make_seeds(struct seeds *seeds)
{
    texts_add_seeds(kinds, COUNT_OF(kinds), seeds);
}

const struct fuzz_target configs_target = {"configs", 1024, run, make_seeds, texts_mutate};
