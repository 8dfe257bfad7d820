/* An ONNX model. */
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/rigs/mutate.h"
#include "tests/fuzz/rigs/protobuf.h"
#include "tests/fuzz/rigs/sources.h"

/*
 * Each graph takes x, of 1x4x6x6, and gives y. Statements end in a semicolon:
 *     weights NAME DIMS, ints NAME VALUES, int NAME VALUE or floats NAME VALUES: an initialiser
 *     OP INPUT... >OUTPUT... ATTRIBUTE=VALUE...: a node; _ is an input that is left out
 */
static const struct {
    int opset;
    const char *text;
} graphs[] = {
    {14, "weights w 4,4,1,1; Conv x w >c; Sigmoid c >s; Mul c s >m; GlobalAveragePool m >p; "
         "HardSigmoid p >g; Mul m g >e; HardSwish e >h; Conv h w >y;"},
    {13, "weights w 2,4,1,1; floats s 1,1,1.5,2; Resize x _ s >r mode=linear "
         "coordinate_transformation_mode=half_pixel; Conv r w >c; Resize c _ s >y mode=nearest;"},
    {13, "weights w 1,4,1,1; ints s 0,1; ints e 6,6; ints a 2,3; ints t 2,2; Slice x s e a t >p; "
         "LpNormalization p >n axis=1; Conv n w >y;"},
    {13, "weights w 1,2,2,2; weights k 5; ints s 1,2,2,36; ints r 1,35; Relu x >a; Reshape a s >b; "
         "Softmax b >c axis=1; Conv c w >d; Reshape d r >e; Tile e r >t; ReduceL2 e >l axes=1,; "
         "Div e l >f; Exp f >g; Concat g l >y axis=1;"},
    {13, "floats s 0.1; weights w 4,4,1,1; Conv x w >c; QuantizeLinear c s >q; "
         "DequantizeLinear q s >d; DepthToSpace d >p blocksize=2; ArgMin p >y axis=2;"},
    {13, "floats s 0.1; ints z 0; weights w 4,4,1,1; weights b 4; QuantizeLinear x s >q; "
         "QLinearConv q s z w s z s z b >c; MaxPool c >m kernel_shape=2,2; ints p 2,2; "
         "Split m p >l >r axis=1; QLinearAdd l s z r s z s z >a; QLinearSigmoid a s z s z >g; "
         "QLinearConcat s z a s z g s z >j axis=1; DequantizeLinear j s z >y;"},
    {13, "floats s 0.1; weights w 3,4,1,1; weights k 2,3; DynamicQuantizeLinear x >q >t >z; "
         "ConvInteger q w z >c; Mul c t >m; QuantizeLinear m s >n; "
         "QLinearGlobalAveragePool n s _ s >p; Flatten p >f; QGemm f s z k s z >y transB=1;"},
    {21, "weights k 4; weights w 4,4,1,1; InstanceNormalization x k k >i; LRN i >l size=3; "
         "GroupNormalization l k k >g num_groups=2; Transpose g >t perm=0,2,3,1; "
         "LayerNormalization t k >n; LayerNormalization n k k >y axis=2;"},
    {13, "ints s 1,36,4; ints k 9; floats o 0.5; int c 2; Relu x >a; Reshape a s >b; Sigmoid x >g; "
         "Reshape g s >t; ReduceMax t >m axes=2,; Transpose m >u perm=0,2,1; "
         "NonMaxSuppression b u k o >n center_point_box=1; Gather n c >i axis=1; "
         "Gather b i >y axis=1;"},
    {13, "ints p 0,0,1,1,0,0,1,1; ints i 3,0,0; Relu x >r; Pad r p >q mode=reflect; "
         "Gather q i >g axis=3; MatMul q g >m; AveragePool m >y kernel_shape=2,2;"},
    {13, "weights w 2,2,3,3; weights b 2; Conv x w b >c group=2 kernel_shape=3,3 pads=1,0,1,1 "
         "strides=2,2 dilations=1,1; BatchNormalization c b b b b >n epsilon=0.01; Relu n >y;"},
    {13, "ints s 4,1,4,4; ConstantOfShape s >w; ConvTranspose x w >c group=4 strides=2,2 "
         "pads=1,1,1,1 output_padding=1,1; ArgMax c >y axis=1 keepdims=1;"},
    {13, "weights w 3,4; weights b 3; GlobalAveragePool x >p; Flatten p >f axis=1; "
         "Gemm f w b >g transB=1 alpha=0.5 beta=1.0; Dropout g >d; Softmax d >y axis=-1;"},
    {11, "weights w 4,2; ReduceMean x >m axes=2,3 keepdims=1; Squeeze m >s axes=2,3; "
         "MatMul s w >t; LeakyRelu t >y alpha=0.1;"},
    {13, "MaxPool x >m kernel_shape=3,3 strides=2,2 auto_pad=SAME_UPPER; AveragePool x >a "
         "kernel_shape=3,3 strides=2,2 ceil_mode=1 count_include_pad=0; Add a m >s; Mul s a >p; "
         "Max p s >y;"},
    {13, "weights k 4,1,1; floats l 0; floats h 6; Sub x k >s; Div s k >d; PRelu d k >p; "
         "Neg p >n; Clip n l h >c; Identity c >y;"},
    {13, "ints p 0,0,1,1,0,0,2,0; weights w 1,4,2,2; Pad x p >q mode=constant; Conv q w >y;"},
    {13, "floats s 1,1,2,2; Resize x _ s >y mode=nearest nearest_mode=floor "
         "coordinate_transformation_mode=asymmetric;"},
    {13, "ints z 1,4,12,12; Resize x _ _ z >y mode=nearest;"},
    {13, "ints p 1,3; ints s 1; ints e 3; Split x p >a >b axis=1; Slice b s e s s >c; "
         "Concat c a >y axis=1;"},
    {13, "ints s 1,2,2,6,6; weights w 2,4,1,1; Reshape x s >r; Transpose r >t perm=0,2,1,3,4; "
         "Shape x >z; Reshape t z >u; Conv u w >y;"},
    {15,
     "int i 0; ints a 0; Constant >m value_ints=-1,; Shape x >s start=0 end=4; "
     "Gather s i >n axis=0; Unsqueeze n a >u; Concat u m >t axis=0; Relu x >r; Reshape r t >y;"},
    {13, "int a 0; int b 2; int c 1; ints t 2; Range a b c >r; Mul r b >m; Sub c m >d; "
         "Div d c >q; Mod b b >o; Pow q c >p; Equal p o >e; Where e t p >w; Cast w >f to=1; "
         "Floor f >g; Cast g >h to=7; Expand h t >s; Size x >z; ReduceProd s >k; Relu x >v; "
         "Reshape v s >y;"},
};

enum { FLOAT = 1, INT64 = 7, MAX_WORDS = 12 };

/* Writes each number of a list as a field, and returns their product. */
static size_t put_numbers(struct buffer *out, int field, const char *list, bool real, size_t *count)
{
    size_t product = 1;
    *count = 0;
    for (char *end; *list; list = end + (*end == ','), ++*count) {
        double value = strtod(list, &end);
        if (real)
            put_float(out, field, (float)value);
        else
            put_int(out, field, (int64_t)value);
        product *= (size_t)MAX(value, 0);
    }
    return product;
}

static void put_initialiser(struct buffer *graph, char **words)
{
    struct buffer tensor = {0};
    bool whole = words[0][0] == 'i';
    size_t count;
    REQUIRE(words[1] && words[2]);
    put_text(&tensor, 8, words[1]);
    put_int(&tensor, 2, whole ? INT64 : FLOAT);
    if (strcmp(words[0], "weights") == 0) {
        put_weights(&tensor, 9, put_numbers(&tensor, 1, words[2], false, &count));
    } else {
        put_numbers(&tensor, whole ? 7 : 4, words[2], !whole, &count);
        if (strcmp(words[0], "int") != 0)
            put_int(&tensor, 1, (int64_t)count);
    }
    put_message(graph, 5, &tensor);
}

static void put_attribute(struct buffer *node, char *word)
{
    struct buffer attribute = {0};
    size_t count;
    put_text(&attribute, 1, strsep(&word, "="));
    if (word[0] > '9')
        put_text(&attribute, 4, word);
    else if (strchr(word, '.'))
        put_numbers(&attribute, 2, word, true, &count);
    else
        put_numbers(&attribute, strchr(word, ',') ? 8 : 3, word, false, &count);
    put_message(node, 5, &attribute);
}

static void put_statement(struct buffer *graph, char *statement)
{
    char *words[MAX_WORDS + 1] = {0};
    statement += *statement == ' ';
    for (int i = 0; statement && i < MAX_WORDS; i++)
        words[i] = strsep(&statement, " ");
    if (words[0][0] >= 'a') {
        put_initialiser(graph, words);
        return;
    }
    struct buffer node = {0};
    put_text(&node, 4, words[0]);
    for (char **word = words + 1; *word; word++) {
        if (strchr(*word, '='))
            put_attribute(&node, *word);
        else
            put_text(&node, **word == '>' ? 2 : 1, *word + (**word == '>' || **word == '_'));
    }
    put_message(graph, 1, &node);
}

static void put_ports(struct buffer *graph)
{
    static const int sizes[] = {1, 4, 6, 6};
    struct buffer dimension = {0}, shape = {0}, tensor = {0}, type = {0}, port = {0};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        put_int(&dimension, 1, sizes[i]);
        put_message(&shape, 1, &dimension);
    }
    put_message(&tensor, 2, &shape);
    put_message(&type, 1, &tensor);
    put_text(&port, 1, "x");
    put_message(&port, 2, &type);
    put_message(graph, 11, &port);
    put_text(&port, 1, "y");
    put_message(graph, 12, &port);
}

static void run(struct pool *pool, struct bytes input)
{
    (void)pool;
    source_use("net.onnx", input, (struct bytes){0});
}

static void make_seeds(struct seeds *seeds)
{
    for (size_t i = 0; i < COUNT_OF(graphs); i++) {
        struct error err;
        struct buffer graph = {0}, opset = {0}, model = {0};
        char *text = pool_printf(&seeds->pool, &err, "%s", graphs[i].text);
        REQUIRE_OK(text, &err);
        while (text && *text)
            put_statement(&graph, strsep(&text, ";"));
        put_ports(&graph);
        put_int(&model, 1, 8);
        put_message(&model, 7, &graph);
        put_int(&opset, 2, graphs[i].opset);
        put_message(&model, 8, &opset);
        REQUIRE(source_use("net.onnx", buffer_bytes(&model), (struct bytes){0}));
        seeds->add(seeds, buffer_bytes(&model));
        buffer_free(&model);
    }
}

const struct fuzz_target onnx_target = {"onnx", 2048, run, make_seeds, mutate_protobuf};
