/*
 * Fails each allocation of each call of libtidld in turn: starved-library URL PACKAGE PICTURE
 * A call must then succeed or say `unavailable`, and leave its client usable.
 */
#include <errno.h>
#include <stdio.h>
#include <tidld.h>

#include "tests/reliability/inject.h"
#include "tests/support/test.h"

/* jansson's own parser loses a byte of this, and the quote after a label of fourteen. */
#define LONG_LABEL "a label that outgrows a parser's first buffer"

static const char *url, *package, *picture;
static struct tidld *client;
static struct tidld_error error;

static bool consume(const void *result)
{
    bool ok = result && tidld_json(result, &error);
    tidld_free(result);
    return ok;
}

static bool open_and_close(void)
{
    struct tidld *other = tidld_open(url, &(struct tidld_options){.token = "any"}, &error);
    tidld_close(other);
    return other;
}

static bool load(void)
{
    struct tidld_source source = {.name = "m",
                                  .package = package,
                                  .meta = "{\"labels\": [\"fourteen bytes\", \"" LONG_LABEL "\"]}",
                                  .groups = "auto"};
    const struct tidld_model *model = tidld_load(client, &source, &error);
    if (model) {
        assert_string_equal(tidld_label(model, 0), "fourteen bytes");
        assert_string_equal(tidld_label(model, 1), LONG_LABEL);
    }
    tidld_free(model);
    return model;
}

static bool infer(void)
{
    struct tidld_frame frame = {.model = "m", .path = picture, .trace = true};
    const struct tidld_result *result = tidld_infer(client, &frame, &error);
    if (result)
        assert_true(result->output_count == 1 && result->trace_count > 1);
    tidld_free(result);
    return result;
}

static bool stream(void)
{
    struct tidld_frame frame = {.model = "m", .path = picture};
    bool ok = true;
    for (int i = 0; ok && i < 2; i++)
        ok = tidld_submit(client, &frame, NULL, &error);
    while (tidld_in_flight(client) > 0) {
        const struct tidld_result *result = tidld_next(client, NULL, ok ? &error : NULL);
        ok = ok && result;
        tidld_free(result);
    }
    return ok;
}

static bool describe(void)
{
    const struct tidld_info *info = tidld_get_info(client, &error);
    tidld_free(info);
    return info && consume(tidld_list_models(client, &error));
}

static bool get_stats(void)
{
    const struct tidld_stats *stats = tidld_get_stats(client, "m", 0, TIDLD_STATS_RESET, &error);
    tidld_free(stats);
    return stats;
}

static bool switch_versions(void)
{
    return consume(tidld_activate(client, "m", 1, &error)) &&
           consume(tidld_unload(client, "m", &error)) &&
           consume(tidld_rollback(client, "m", &error));
}

static void starve(bool (*call)(void), bool lasting)
{
    struct fault_plan *plan = fault_plan();
    for (int32_t passes = 0;; passes++) {
        plan->strikes = 0;
        plan->passes = passes;
        plan->lasting = lasting;
        plan->error = ENOMEM;
        plan->calls = FAULT_ALLOCATE;
        bool ok = call();
        plan->calls = 0;
        if (!ok && (!plan->strikes || error.code != TIDLD_UNAVAILABLE))
            fail_test("allocation %d, in %s: %s", passes, plan->culprit, error.message);
        if (!plan->strikes) {
            assert_true(passes > 0);
            printf("%d allocations\n", passes);
            return;
        }
    }
}

static void every_call_survives_and_leaks_nothing(void **state)
{
    (void)state;
    bool (*const calls[])(void) = {open_and_close, load,      infer,          stream,
                                   describe,       get_stats, switch_versions};
    int32_t blocks = 0;
    /* The first round has no faults, and lets the libraries allocate what they keep. */
    for (int round = 0; round < 3; round++) {
        client = tidld_open(url, NULL, &error);
        assert_ok(client && describe(), &error); /* which starts nanomsg's thread */
        for (size_t i = 0; i < COUNT_OF(calls); i++) {
            if (round > 0)
                starve(calls[i], round == 2);
            assert_ok(calls[i](), &error);
        }
        tidld_close(client);
        if (round > 0)
            assert_int_equal(fault_plan()->blocks, blocks);
        blocks = fault_plan()->blocks;
    }
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    url = argv[1];
    package = argv[2];
    picture = argv[3];
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_call_survives_and_leaks_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
