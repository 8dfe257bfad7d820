#include "tests/support/test.h"

#include <string.h>

#include "base/bytes.h"
#include "base/file.h"
#include "client/package/label_file.h"
#include "client/package/package.h"
#include "engine/verify/verify.h"
#include "tests/support/random_net.h"
#include "tests/support/ti_models.h"

static struct pool pool;
static struct error err;

/* Only as much of a network as labels are checked against. */
static struct net *ending_in(enum layer_type type, int32_t classes, int32_t side)
{
    struct net *net = POOL_NEW(&pool, struct net, 1, &err);
    net->layers[1] = (struct layer){type, .detection = {classes}};
    net->tensors[0].shape = (struct shape){classes, side, side};
    net->tensors[1] = (struct tensor){.producer = 1, .shape = {classes, side, side}};
    if (type == LAYER_ARGMAX)
        net->tensors[1].shape.c = 1;
    if (type == LAYER_DETECTION_OUTPUT)
        net->tensors[1].dtype = DTYPE_F32;
    net->input_count = net->output_count = net->outputs[0] = 1;
    return net;
}

static bool fit(const char *text, const struct net *net, struct meta *meta)
{
    *meta = (struct meta){0};
    assert_ok(labels_parse(&pool, bytes_of_text(text), &meta->labels, &err), &err);
    return verify_labels(&pool, net, meta, &err);
}

static void labels_that_leave_no_doubt_name_the_right_class(void **state)
{
    (void)state;
    static const char *const forms[] = {
        "index,name\n0,red\n1,green\n2,blue\n",
        "Colours of 2024\n\nid;name\n1;\"red\"\n2;\"green\"\n3;\"blue\"\n;\n",
        "1. red\n2. green\n3. blue\n",
        "1 red\n2 green\n3 blue\n",
        "2\tblue\n0\tred\n1\tgreen\n",
        "name,id\nred,0\ngreen,1\nblue,2\n",
        "\"0\",\"red\"\n\"1\",\"green\"\n\"2\",\"blue\"\n",
        "path: ../data\nnames:\n  0: red\n  1: green\n  2: blue\n",
        "{0: 'red',\n 1: 'green',\n 2: 'blue'}\n",
        "{\"1\": \"red\", \"2\": \"green\", \"3\": \"blue\"}",
        "background\nred\ngreen\nblue\n",
        "Label\nred,,\ngreen,,\nblue,,\n",
        "\nred\n\ngreen\nblue\n",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct meta meta;
        assert_ok(fit(forms[i], ending_in(LAYER_SOFTMAX, 3, 1), &meta), &err);
        assert_int_equal(meta.labels.count, 3);
        assert_string_equal(labels_name(&meta.labels, 0), "red");
        assert_string_equal(labels_name(&meta.labels, 2), "blue");
    }
}

static void numbers_that_belong_to_the_names_stay(void **state)
{
    (void)state;
    static const char *const forms[][2] = {
        {"0 people\n1 person\n2 people\n", "2 people"}, {"1 star\n2 stars\n3 stars\n", "3 stars"},
        {"none\n1 car\n2 lorries\n", "2 lorries"},      {"0\n1\n2\n", "2"},
        {"Class 0\nClass 1\nClass 2\n", "Class 2"},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct meta meta;
        assert_ok(fit(forms[i][0], ending_in(LAYER_SOFTMAX, 3, 1), &meta), &err);
        assert_string_equal(labels_name(&meta.labels, 2), forms[i][1]);
    }
}

static void another_count_of_labels_is_refused(void **state)
{
    (void)state;
    struct meta meta;
    const struct net *four = ending_in(LAYER_SOFTMAX, 4, 1);
    assert_fails(fit("\nred\ngreen\nblue\n", four, &meta), &err, ERR_INVALID_MODEL,
                 "3 labels, from 'red' to 'blue', and the network has 4");
    assert_fails(fit("My colours\nnone\nred\ngreen\nblue\n", four, &meta), &err, ERR_INVALID_MODEL,
                 "5 labels");
    assert_fails(fit("a\nb\n", ending_in(LAYER_ARGMAX, 3, 8), &meta), &err, ERR_INVALID_MODEL,
                 "has 3");
    assert_ok(fit("a\nb\n", ending_in(LAYER_ARGMAX, 8, 8), &meta), &err);
    assert_fails(fit("My roads\nbackground\nroad\n", ending_in(LAYER_ARGMAX, 8, 8), &meta), &err,
                 ERR_INVALID_MODEL, "no title");

    const struct net *detector = ending_in(LAYER_DETECTION_OUTPUT, 3, 1);
    assert_ok(fit("car\nbus\n", detector, &meta), &err);
    assert_string_equal(labels_name(&meta.labels, 1), "car");
    assert_fails(fit("background\ncar\n", detector, &meta), &err, ERR_INVALID_MODEL, "has 3");
}

static void a_line_too_many_does_not_cost_the_background_its_place(void **state)
{
    (void)state;
    struct meta meta;
    const struct net *nets[] = {ending_in(LAYER_ARGMAX, 3, 8),
                                ending_in(LAYER_DETECTION_OUTPUT, 3, 1)};
    for (size_t i = 0; i < COUNT_OF(nets); i++) {
        assert_fails(fit("background\ncar\nbus\nvoid\n", nets[i], &meta), &err, ERR_INVALID_MODEL,
                     "4 labels");
        assert_ok(fit("1,background\n2,car\n3,bus\n", nets[i], &meta), &err);
        assert_string_equal(labels_name(&meta.labels, 1), "car");
    }
    assert_fails(fit("1,car\n2,bus\n3,van\n", nets[1], &meta), &err, ERR_INVALID_MODEL, "has 3");
    assert_ok(fit("1,background\n2,car\n3,bus\n", ending_in(LAYER_ARGMAX, 8, 8), &meta), &err);
    assert_string_equal(labels_name(&meta.labels, 1), "car");
}

static void keys_that_would_be_ignored_are_refused(void **state)
{
    (void)state;
    static const char *const keys[] = {"lables", "Labels", "preprocessing", "mean", "classes"};
    struct meta meta;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *text = pool_printf(&pool, &err, "{\"%s\": 1}", keys[i]);
        assert_ok(meta_parse(&pool, bytes_of_text(text), &meta, &err), &err);
        assert_fails(meta_check_spelling(&meta, &err), &err, ERR_INVALID_MODEL, keys[i]);
    }
    const char *own = "{\"date\": 1, \"owner\": 2, \"notes\": 3, \"licence\": 4, \"task\": 5}";
    assert_ok(meta_parse(&pool, bytes_of_text(own), &meta, &err), &err);
    assert_ok(meta_check_spelling(&meta, &err), &err);
}

static void the_first_release_stored_later_keys_as_the_users_own(void **state)
{
    (void)state;
    struct meta meta;
    struct bytes text = bytes_of_text("{\"format\": 1, \"decode\": \"yolov5\", \"tail\": 1, "
                                      "\"digests\": {\"net.bin\": \"md5\"}}");
    assert_ok(meta_parse_stored(&pool, text, &meta, &err), &err);
    assert_int_equal(meta.decode.decoder, DECODE_AUTO);
    assert_string_equal(meta.other_keys,
                        "{\"decode\":\"yolov5\",\"digests\":{\"net.bin\":\"md5\"},\"tail\":1}");
    text = bytes_of_text("{\"format\": 2, \"decode\": \"yolov5\"}");
    assert_ok(meta_parse_stored(&pool, text, &meta, &err), &err);
    assert_int_not_equal(meta.decode.decoder, DECODE_AUTO);
}

static void preprocessing_must_suit_the_input(void **state)
{
    (void)state;
    struct tensor plain = {.dtype = DTYPE_U8, .shape = {3, 8, 8}}, centred = plain;
    centred.dtype = DTYPE_S8;
    struct preprocess mean = preprocess_ti(1), none = preprocess_ti(4), tiny = none;
    tiny.to_element.scale[2] = 1 / 255.0;
    assert_ok(preprocess_check(&mean, &centred, &err) && preprocess_check(&none, &plain, &err),
              &err);
    assert_fails(preprocess_check(&mean, &plain, &err), &err, ERR_INVALID_MODEL, "104 of");
    assert_fails(preprocess_check(&none, &centred, &err), &err, ERR_INVALID_MODEL, "near 128");
    assert_fails(preprocess_check(&tiny, &plain, &err), &err, ERR_INVALID_MODEL, "at most 2 of");
}

static void a_package_knows_its_files_however_it_is_named(void **state)
{
    (void)state;
    struct net_files files;
    struct package package;
    const struct net *net = random_net(&pool, 1, (struct random_net_options){.layers = 8});
    assert_ok(net_write(&pool, net, NET_LAYOUT_NEW, &files, &err), &err);
    assert_ok(package_write(test_scratch("p").text, files, &(struct meta){"mine"}, &err), &err);
    struct test_path net_file = test_scratch("p/net.bin"), param = test_scratch("p/param.bin");
    assert_ok(package_open(&pool, net_file.text, NULL, PACKAGE_TO_RUN, &package, &err), &err);
    assert_string_equal(package.meta.name, "mine");
    assert_int_equal(package.paths.count, 3);

    ((uint8_t *)files.param.data)[0] ^= 1;
    assert_ok(file_write(param.text, files.param, &err), &err);
    assert_fails(package_open(&pool, net_file.text, param.text, PACKAGE_TO_INSPECT, &package, &err),
                 &err, ERR_INVALID_MODEL, "param.bin is not the file");
}

static void tis_twins_cannot_be_mixed(void **state)
{
    (void)state;
    static const char *const names[] = {"j11_v2",  "j11_v2_dense", "j11_prelu",   "squeeze1_1",
                                        "jdetnet", "jseg21",       "mnist_lenet", "j11_cifar"};
    struct net_files files[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct ti_model model = ti_model_named(&pool, names[i]);
        files[i] = model.files;
        assert_ok(verify_model(&pool, files[i], model.net, &(struct meta){0}, &err), &err);
    }
    for (size_t i = 0; i < 2; i++) {
        struct net_files mixed = {files[i].net, files[!i].param};
        assert_fails(verify_pair(mixed, net_read(&pool, mixed, &err), &(struct meta){0}, &err),
                     &err, ERR_INVALID_MODEL, "another network");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_that_leave_no_doubt_name_the_right_class),
        cmocka_unit_test(numbers_that_belong_to_the_names_stay),
        cmocka_unit_test(another_count_of_labels_is_refused),
        cmocka_unit_test(a_line_too_many_does_not_cost_the_background_its_place),
        cmocka_unit_test(keys_that_would_be_ignored_are_refused),
        cmocka_unit_test(the_first_release_stored_later_keys_as_the_users_own),
        cmocka_unit_test(preprocessing_must_suit_the_input),
        cmocka_unit_test(a_package_knows_its_files_however_it_is_named),
        cmocka_unit_test(tis_twins_cannot_be_mixed),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    pool_free(&pool);
    return failed;
}
