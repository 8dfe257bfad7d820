#include "tests/support/test.h"

#include <string.h>

#include "base/file.h"
#include "board/memory_map.h"
#include "board/remoteproc/rproc.h"

static void put(const char *path, const char *text)
{
    struct error err;
    struct bytes content = {(const uint8_t *)text, strlen(text)};
    assert_ok(file_write(test_scratch("rproc/%s", path).text, content, &err), &err);
}

static void the_usual_firmware_is_known_after_a_killed_daemon(void **state)
{
    (void)state;
    struct error err;
    struct test_path folder = test_scratch("rproc");
    assert_ok(file_remove_tree(folder.text, &err) &&
                  file_make_folder(test_scratch("rproc/device/of_node").text, &err),
              &err);
    struct rproc dsp = {folder.text, folder.text, DSP2_NAME};
    put("firmware", "ours.elf\n");
    struct rproc_settings usual = rproc_usual_settings(&dsp, "ours.elf");
    assert_string_equal(usual.firmware, "dra7-dsp2-fw.xe66");

    put("device/of_node/firmware-name", "from-the-tree");
    usual = rproc_usual_settings(&dsp, "ours.elf");
    assert_string_equal(usual.firmware, "from-the-tree");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_usual_firmware_is_known_after_a_killed_daemon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
