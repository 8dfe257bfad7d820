/* write-cases FILE: networks, frames and what the reference kernels make of them. */
#include <stdio.h>
#include <string.h>

#include "tests/avx512/cases.h"
#include "tests/support/random_net.h"
#include "tests/support/run_net.h"
#include "tests/support/test.h"
#include "tests/support/ti_models.h"

static FILE *file;

static void put(const void *data, size_t size)
{
    assert_int_equal(fwrite(&(uint64_t){size}, sizeof(uint64_t), 1, file), 1);
    assert_int_equal(fwrite(data, 1, size, file), size);
}

static void put_case(struct pool *pool, const char *name, const struct net *net,
                     const uint8_t *frame)
{
    struct error err;
    struct net_files files;
    assert_ok(net_write(pool, net, NET_LAYOUT_NEW, &files, &err), &err);
    /* As the other side will see it. */
    net = net_read(pool, files, &err);
    assert_ok(net, &err);
    put(name, strlen(name));
    put(files.net.data, files.net.size);
    put(files.param.data, files.param.size);
    put(frame, net_frame_bytes(net));
    for (enum range_mode range = RANGE_STORED; range <= RANGE_FRAME; range++) {
        struct runner *runner =
            run_net(pool, net, (struct runner_options){range, &isa_reference, true}, frame);
        for (int i = 0; i < net->tensor_count; i++) {
            struct scaling scaling = scaling_of(runner, i);
            put(&scaling, sizeof scaling);
            put(runner->run.tensors[i].data, tensor_bytes(&net->tensors[i]));
        }
    }
    pool_free(pool);
}

static void put_random_nets(const char *kind, struct random_net_options options, int count)
{
    for (int seed = 0; seed < count; seed++) {
        struct pool pool = {0};
        char name[64];
        snprintf(name, sizeof name, "%s network, seed %d", kind, seed);
        const struct net *net = random_net(&pool, (uint64_t)seed, options);
        put_case(&pool, name, net, random_frame(&pool, net, (uint64_t)seed));
    }
}

static void ordinary_networks(void **state)
{
    (void)state;
    put_random_nets("ordinary", (struct random_net_options){.layers = 10}, 30);
}

static void extreme_networks(void **state)
{
    (void)state;
    put_random_nets("extreme", (struct random_net_options){.layers = 5, .extreme = true}, 250);
    put_random_nets("extended",
                    (struct random_net_options){.layers = 5, .extreme = true, .extended = true},
                    50);
}

static void put_ti_model(const char *name)
{
    struct pool pool = {0};
    struct ti_model model = ti_model_named(&pool, name);
    put_case(&pool, name, model.net, model.frame);
}

static void ti_models(void **state)
{
    (void)state;
    put_ti_model("mnist_lenet");
    put_ti_model("j11_cifar");
    put_ti_model("j11_v2");
    put_ti_model("squeeze1_1");
    if (getenv("TIDLD_TEST_ALL")) {
        put_ti_model("j11_v2_dense");
        put_ti_model("jdetnet");
        put_ti_model("jseg21");
    }
}

int main(int argc, char **argv)
{
    file = argc == 2 ? fopen(argv[1], "wb") : NULL;
    if (!file) {
        fputs("usage: write-cases FILE, which must be writable\n", stderr);
        return 2;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_networks),
        cmocka_unit_test(extreme_networks),
        cmocka_unit_test(ti_models),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    put("", 0);
    return fclose(file) != 0 || failed;
}
