#include "tests/support/test.h"

#include <string.h>

#include "base/bytes.h"
#include "base/file.h"
#include "client/package/label_file.h"
#include "client/package/package.h"
#include "client/package/ti_config.h"
#include "tests/support/random_net.h"

static struct pool pool;
static struct error err;

static void labels_read_in_every_form(void **state)
{
    (void)state;
    static const char *const forms[] = {
        "cat\n20 km/h\n",
        "\357\273\277cat\r\n\r\n20 km/h \r\n\r\n",
        "n01440764 cat\nn01443537 20 km/h",
        "0: cat\n1: '20 km/h'\n",
        "id,name,remarks\n0,cat,checked\n1,20 km/h,\"slow, round\"\n",
        "index;mid;Display_Name\n0;\"a;b\";cat\n1;/m/05;\"20 km/h\"\n",
        "Signs, pets, and more\n0,cat\n1,20 km/h\n",
        "0,cat,,\n1,20 km/h,,\n",
        "0,n01440764,cat\n1,n01443537,20 km/h\n",
        "0,tench, Tinca\n1,20 km/h\n",
        "0,\"a,b\"\n1,\"20 km/h\"\n",
        "[\"cat\", \"20 km/h\"]",
        "{\"1\": [\"n01443537\", \"20 km/h\"], \"0\": \"cat\"}",
        "{\"objects\": [{\"label\": \"cat\"}, {\"label\": \"20 km/h\", \"color_bgr\": [1, 2, 3]}]}",
        "item {\n name: \"x\"\n label: 1\n display_name: \"20 km/h\"\n}",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct labels labels;
        assert_ok(labels_parse(&pool, bytes_of_text(forms[i]), &labels, &err), &err);
        assert_int_equal(labels.count, 2);
        assert_string_equal(labels_name(&labels, 1), "20 km/h");
        if (strstr(forms[i], "color_bgr"))
            assert_int_equal(labels_colour(&labels, 1).red, 3);
    }
    struct labels labels;
    assert_false(labels_parse(&pool, bytes_of_text("id,a,b\n0,cat,x\n1,dog,y\n"), &labels, &err));
    static const char *const tables[] = {"0,cat,255,0,0\n1,dog,0,9,0\n", "0, cat, x\n1, dog, y\n",
                                         "Pets\n0\t/m/01\tcat\n1\t/m/02\tdog\n",
                                         "0;cat;\n1;dog;checked\n"};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        assert_fails(labels_parse(&pool, bytes_of_text(tables[i]), &labels, &err), &err,
                     ERR_INVALID_MODEL, "add a header");
    assert_ok(labels_parse(&pool, bytes_of_text("0,tench, Tinca\n1,cat, puss\n"), &labels, &err),
              &err);
    assert_string_equal(labels_name(&labels, 1), "cat, puss");
    assert_ok(labels_parse(&pool, bytes_of_text("id,name\n0,tench, Tinca\n1,dog\n"), &labels, &err),
              &err);
    assert_string_equal(labels_name(&labels, 0), "tench, Tinca");
    assert_int_not_equal(labels_box_colour(&labels, 0).red, labels_box_colour(&labels, 0).blue);
}

static void meta_keeps_what_it_does_not_know_and_refuses_mistakes(void **state)
{
    (void)state;
    struct meta meta;
    struct buffer written = {0};
    assert_ok(meta_parse(&pool,
                         bytes_of_text(
                             "{\"owner\": [1], \"preprocess\": {\"order\": \"RGB\", \"resize\": 9, "
                             "\"mean\": 3}, \"layers\": [{\"outputs\": [{\"gains\": [0.1]}]}]}"),
                         &meta, &err),
              &err);
    assert_ok(meta_format(&meta, &written, &err), &err);
    assert_ok(meta_parse(&pool, buffer_bytes(&written), &meta, &err), &err);
    buffer_free(&written);
    assert_string_equal(meta.other_keys, "{\"owner\":[1]}");
    assert_true(meta.preprocess.order == ORDER_RGB && meta.preprocess.fit == FIT_CROP);
    assert_true(meta.preprocess.to_element.mean[2] == 3 &&
                meta.layers[0].outputs[0].gains[0] == 0.1f);

    assert_fails(meta_parse(&pool, bytes_of_text("{\"format\": 3}"), &meta, &err), &err,
                 ERR_UNSUPPORTED, "format 3");
    assert_fails(
        meta_parse(&pool, bytes_of_text("{\"preprocess\": {\"ti_type\": 5}}"), &meta, &err), &err,
        ERR_INVALID_MODEL, "0 to 4");
    assert_fails(meta_parse(&pool, bytes_of_text("{\"preprocess\": {\"means\": 5}}"), &meta, &err),
                 &err, ERR_INVALID_MODEL, "nearest is mean");
}

static void a_config_from_windows_finds_a_replaced_package(void **state)
{
    (void)state;
    struct net_files files;
    struct test_path folder = test_scratch("models/One"), config = test_scratch("models/One/a.txt");
    for (uint64_t seed = 1; seed <= 2; seed++) {
        const struct net *net = random_net(&pool, seed, (struct random_net_options){.layers = 5});
        assert_ok(net_write(&pool, net, NET_LAYOUT_NEW, &files, &err), &err);
        assert_ok(package_write(folder.text, files, &(struct meta){0}, &err), &err);
    }
    assert_ok(
        file_write(config.text,
                   bytes_of_text("# mine\r\nNETBINFILE = \"models\\one\\NET.BIN\r\n"
                                 "paramsBinFile=C:\\ti\\param.bin # weights\r\ninData = gone.y\r\n"
                                 "layerIndex2LayerGroupId = {\r\n {3, 7} # last\r\n}\r\n"),
                   &err),
        &err);
    struct package package;
    assert_ok(package_open(&pool, config.text, NULL, PACKAGE_TO_RUN, &package, &err), &err);
    assert_memory_equal(package.files.net.data, files.net.data, files.net.size);
    assert_int_equal(package.net->layers[3].group, 7);
    assert_non_null(strstr(package.warnings.items[0], "line 2: netBinFile lacks a quote"));

    /* A folder in the way of the last file makes the write fail half way. */
    assert_ok(file_make_folder(test_scratch("models/One/.model.json.old/x").text, &err), &err);
    assert_false(package_write(folder.text,
                               (struct net_files){bytes_of_text("a"), bytes_of_text("b")},
                               &(struct meta){0}, &err));
    assert_ok(package_open(&pool, folder.text, NULL, PACKAGE_TO_RUN, &package, &err), &err);
    assert_memory_equal(package.files.param.data, files.param.data, files.param.size);
}

static void a_misspelt_key_of_a_config_is_refused(void **state)
{
    (void)state;
    struct ti_config config;
#define PAIR "netBinFile = a\nparamsBinFile = b\n"
    assert_fails(ti_config_parse(&pool, bytes_of_text(PAIR "preProcTyp = 2\n"), &config, &err),
                 &err, ERR_INVALID_MODEL, "line 3: preProcTyp would be ignored; write preProcType");
    assert_ok(
        ti_config_parse(&pool, bytes_of_text(PAIR "rawImage = 1\nnumFrame = 1\n"), &config, &err),
        &err);
    assert_int_equal(config.warnings.count, 2);
}

static bool open_ti(const char *name, struct package *package)
{
    return package_open(&pool,
                        test_data("tidl/test/testvecs/config/infer/tidl_config_%s.txt", name).text,
                        NULL, PACKAGE_TO_RUN, package, &err);
}

static void awkward_configs_of_ti_open_with_the_right_preprocessing(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        int type, warnings, raw_planes;
    } cases[] = {{"j11_v2_lg2", 0, 0}, {"squeeze1_1", 1, 0},      {"j11_cifar", 3, 1},
                 {"jdetnet", 4, 0},    {"jseg21_tiscapes", 4, 1}, {"mnist_lenet", 4, 1, 1}};
    struct package package;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(open_ti(cases[i].name, &package), &err);
        assert_int_equal(package.meta.preprocess.ti_type, cases[i].type);
        assert_int_equal(package.warnings.count, cases[i].warnings);
        assert_int_equal(package.meta.raw_planes, cases[i].raw_planes);
    }
    assert_ok(open_ti("smallRoi", &package), &err);
    assert_non_null(strstr(package.warnings.items[0], "3x512x1024"));
    assert_fails(open_ti("dense_1x1", &package), &err, ERR_INVALID_MODEL, "dense_1x1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_read_in_every_form),
        cmocka_unit_test(meta_keeps_what_it_does_not_know_and_refuses_mistakes),
        cmocka_unit_test(a_config_from_windows_finds_a_replaced_package),
        cmocka_unit_test(a_misspelt_key_of_a_config_is_refused),
        cmocka_unit_test(awkward_configs_of_ti_open_with_the_right_preprocessing),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    pool_free(&pool);
    return failed;
}
