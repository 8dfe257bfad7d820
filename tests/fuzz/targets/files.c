/* Small files that are read by their path. The first byte says which the input is. */
#include <string.h>

#include "base/file.h"
#include "client/compare/dataset.h"
#include "client/compare/trace.h"
#include "daemon/settings.h"
#include "daemon/store/disk.h"
#include "tests/fuzz/rigs/texts.h"
#include "tests/support/test.h"

#define DIGEST "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static struct test_path put(const char *name, struct bytes content)
{
    return test_write(test_scratch("%s", name), content);
}

static bool read_daemon_config(struct pool *pool, struct bytes input, struct error *err)
{
    struct test_path path = put("tidld.conf", input);
    char *words[] = {"--config", path.text};
    struct settings settings;
    return settings_read(pool, &settings, (struct command_line){words, COUNT_OF(words)}, err);
}

static bool read_store_state(struct pool *pool, struct bytes input, struct error *err)
{
    (void)pool;
    put("store/models/m/state", input);
    struct test_path root = test_scratch("store");
    struct disk disk = {root.text};
    struct disk_state state;
    /* Damage is set aside, and is no error. */
    REQUIRE_OK(disk_read_state(&disk, "m", &state, err), err);
    REQUIRE(state.active >= 0 && state.previous >= 0);
    return !disk.damaged || file_remove_tree(test_scratch("store/damaged").text, err);
}

static bool read_store_record(struct pool *pool, struct bytes input, struct error *err)
{
    (void)pool;
    put("store/models/m/1/record", input);
    struct test_path root = test_scratch("store");
    struct disk_record record;
    if (!disk_read_record(&(struct disk){root.text}, (struct version_id){"m", 1}, &record, err)) {
        REQUIRE_OK(err->code == ERR_INVALID_MODEL, err);
        return false;
    }
    REQUIRE(strlen(record.fingerprint.digest) == strlen(DIGEST));
    REQUIRE(strlen(record.fingerprint.identity) == strlen(DIGEST));
    return true;
}

/* The input is both the .info and the .npy of a dump. */
static bool read_trace(struct pool *pool, struct bytes input, struct error *err)
{
    static const uint8_t elements[2 * 3 * sizeof(float)];
    put("trace/trace_dump_1_3x2.bin", (struct bytes){elements, sizeof elements});
    put("trace/trace_dump_1_3x2.info", input);
    put("trace/trace_dump_1_3x2.npy", input);
    struct trace trace;
    if (!trace_read_folder(pool, test_scratch("trace").text, &trace, err))
        return false;
    REQUIRE(trace.count == 1 && tensor_bytes(&trace.items[0].tensor) == sizeof elements);
    return true;
}

/* Reads a set of one picture, for a model of three classes. */
static bool read_dataset(struct pool *pool, const char *name, struct bytes input, struct error *err)
{
    struct label labels[] = {{"cat", "n01"}, {"dog, hound"}};
    struct labels list = {labels, COUNT_OF(labels)};
    struct test_path picture = put("set/a.png", (struct bytes){0}), file = put(name, input);
    struct test_path folder = test_scratch("set");
    bool is_list = strstr(name, "list"), is_yolo = strstr(name, "a.txt");
    struct dataset_place place = {is_yolo ? folder.text : file.text,
                                  {(const char *[]){picture.text}, 1}};
    struct class_names names;
    struct dataset dataset;
    bool ok =
        class_names_index(&names, &list, 3, err) &&
        (is_list ? dataset_read_classes : dataset_read_boxes)(pool, place, &names, &dataset, err);
    for (size_t i = 0; ok && i < dataset.count; i++) {
        REQUIRE(dataset.samples[i].class_index < 3);
        for (size_t j = 0; j < dataset.samples[i].box_count; j++)
            REQUIRE(dataset.samples[i].boxes[j].label < 3);
    }
    class_names_free(&names);
    return ok;
}

static bool read_picture_list(struct pool *pool, struct bytes input, struct error *err)
{
    return read_dataset(pool, "set/list.txt", input, err);
}

static bool read_yolo_labels(struct pool *pool, struct bytes input, struct error *err)
{
    return read_dataset(pool, "set/a.txt", input, err);
}

static bool read_coco_labels(struct pool *pool, struct bytes input, struct error *err)
{
    return read_dataset(pool, "set/coco.json", input, err);
}

static const struct text_kind kinds[] = {
    {read_daemon_config,
     {"# tidld\nlisten = tcp://127.0.0.1:1\nlisten = \"ipc://a b\"\r\n"
      "insecure = yes\nlog-level = debug\nmax-memory = 64M\nmax_queue=8\n"
      "backend = sim\ncores = eve=1\npace\n"}},
    {read_store_state, {"active = 2\nprevious = 1\n"}},
    {read_store_record,
     {"range = stored\ngroups = file\nbytes = 500000\ndigest = " DIGEST "\nidentity = " DIGEST
      "\n"}},
    {read_trace, {"dataQ: 255\nminValue: 0\ndtype: f32\n{'descr': '<f4', 'shape': (1, 2, 3), }\n"}},
    {read_picture_list, {"file,label\na.png 2\n\"a.png\",hound\na.png\tn01\n"}},
    {read_yolo_labels, {"1 0.5 0.5 0.2 0.1\n2 0.1 0.1 0.9 0.1 0.5 0.8\n"}},
    {read_yolo_labels, {"0 0.5 0.5 0.4 0.4 0.4 0.5 1 0.6 0.5 0\n"}},
    {read_coco_labels,
     {"{\"images\": [{\"id\": 4, \"file_name\": \"a.png\", \"width\": 9, \"height\": 9}],"
      "\"categories\": [{\"id\": 7, \"name\": \"dog\"}], \"annotations\": [{\"image_id\": 4,"
      "\"category_id\": 7, \"bbox\": [1, 2, 3, 4], \"iscrowd\": 0}]}"}},
};

static void run(struct pool *pool, struct bytes input)
{
    texts_run(kinds, COUNT_OF(kinds), pool, input);
}

static void make_seeds(struct seeds *seeds)
{
    texts_add_seeds(kinds, COUNT_OF(kinds), seeds);
}

const struct fuzz_target files_target = {"files", 512, run, make_seeds, texts_mutate};
