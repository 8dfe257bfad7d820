#include "client/cli/selftest/measure.h"

#include <math.h>
#include <string.h>

#include "client/cli/output/terminal.h"
#include "client/cli/selftest/cores.h"
#include "client/cli/selftest/probes.h"

/* TI's running average changes its weight after ten frames. */
enum { TIMED_FRAMES = 2, HISTORY_FRAMES = 14 };

/* Each is dominated by one term of the cost model. */
static const struct timed_layer {
    const char *name;
    struct shape input;
    enum layer_type type;
    int32_t outputs, kernel, groups, zero_percent;
} timed_layers[] = {
    {"convolution 3x3", {16, 32, 32}, LAYER_CONVOLUTION, 32, 3},
    {"convolution 3x3, 80% zeros", {16, 32, 32}, LAYER_CONVOLUTION, 32, 3, .zero_percent = 80},
    {"convolution 3x3 of a small map", {96, 7, 7}, LAYER_CONVOLUTION, 96, 3},
    {"convolution 1x1", {64, 32, 32}, LAYER_CONVOLUTION, 64, 1},
    {"depthwise 3x3", {32, 48, 48}, LAYER_CONVOLUTION, 32, 3, .groups = 32},
    {"max pooling 3x3", {32, 48, 48}, LAYER_POOLING},
    {"inner product", {1, 1, 512}, LAYER_INNER_PRODUCT, 256},
    {"softmax", {1, 1, 1000}, LAYER_SOFTMAX},
};

static struct net *build_timed(struct pool *pool, const struct timed_layer *timed,
                               struct error *err)
{
    struct net_builder builder;
    builder_start(&builder, pool, 1, err);
    builder.style.zero_percent = timed->zero_percent;
    int input = build_input(&builder, timed->input, DTYPE_U8);
    if (timed->type == LAYER_CONVOLUTION)
        build_convolution(&builder, input,
                          (struct conv_spec){timed->outputs, timed->groups,
                                             builder_window(timed->kernel, 1, 1), ACT_RELU});
    else if (timed->type == LAYER_POOLING)
        build_pooling(&builder, input, POOLING_MAX, builder_window(3, 2, 1));
    else if (timed->type == LAYER_INNER_PRODUCT)
        build_inner_product(&builder, input, timed->outputs, ACT_NONE);
    else
        build_plain(&builder, input, timed->type);
    return builder_finish(&builder);
}

/* The least of a few runs, or NAN if one fails. */
static double least_run_us(struct trial *trial)
{
    double least = INFINITY;
    for (int i = 0; i < TIMED_FRAMES; i++) {
        const struct tidld_result *result = trial_run(trial, trial->test_case->frame, false);
        if (!result)
            return NAN;
        least = MIN(least, result->run_us);
        tidld_free(result);
    }
    return least;
}

static bool time_layer(struct trial trial, struct pool *pool, const struct timed_layer *timed,
                       json_t *timings, struct error *err)
{
    struct test_case test_case;
    trial.test_case = &test_case;
    if (!case_of_net(pool, build_timed(pool, timed, err), &test_case, err))
        return false;
    bool loaded = trial_load(&trial, "stored");
    bool here = loaded && trial_runs_here(&trial, case_last_layer(&test_case));
    double run_us = here ? least_run_us(&trial) : NAN;
    bool failed = !loaded || (here && isnan(run_us));
    json_array_append_new(timings,
                          json_pack("{ss so so so}", "name", timed->name, "run_us",
                                    json_of_number(run_us), "estimated_us",
                                    json_of_number(here ? trial.model->estimated_board_us : NAN),
                                    "detail", json_of_text(failed ? trial.error.message : NULL)));
    return trial_finish(&trial, !failed, err);
}

static json_t *json_of_elements(const void *data, size_t size, int32_t q)
{
    struct buffer hex = {0};
    for (size_t i = 0; i < size; i++)
        buffer_printf(&hex, "%02x", ((const uint8_t *)data)[i]);
    json_t *object = json_pack("{si ss}", "q", (int)q, "hex", buffer_text(&hex));
    buffer_free(&hex);
    return object;
}

/* All that it takes to work out the core's rule, besides the weights, which this release seeds. */
static void add_evidence(json_t *object, const struct test_case *test_case,
                         const struct tidld_result *traced)
{
    const struct net *net = test_case->net;
    const struct layer *layer = &net->layers[case_last_layer(test_case)];
    json_t *inputs = json_array();
    for (int i = 0; i < layer->input_count; i++) {
        int tensor = layer->inputs[i];
        const struct tidld_tensor *input = case_find_traced(net, tensor, traced);
        struct tensor_slot given = test_case->expected[tensor];
        json_append(&inputs, input ? json_of_elements(input->data, input->size, input->q)
                                   : json_of_elements(
                                         given.data, tensor_bytes(&net->tensors[tensor]), given.q));
    }
    struct tensor_slot expected = test_case->expected[layer->outputs[0]];
    const struct tidld_tensor *found = case_find_traced(net, layer->outputs[0], traced);
    json_object_set_new(object, "inputs", inputs);
    json_object_set_new(
        object, "expected",
        json_of_elements(expected.data, tensor_bytes(layer_output(net, layer, 0)), expected.q));
    if (found)
        json_object_set_new(object, "found", json_of_elements(found->data, found->size, found->q));
}

static bool run_probe(struct trial trial, struct pool *pool, const struct probe *probe,
                      json_t *probes, struct error *err)
{
    struct test_case test_case;
    trial.test_case = &test_case;
    if (!probe_make_case(pool, probe, &test_case, err))
        return false;
    const struct tidld_result *traced =
        trial_load(&trial, "stored") ? trial_run(&trial, test_case.frame, true) : NULL;
    const char *detail = NULL;
    enum layer_result result =
        selftest_judge_layer(&trial, case_last_layer(&test_case), traced, &detail);
    json_t *object = json_pack("{ss ss ss so}", "name", probe->name, "rule", probe->rule, "outcome",
                               layer_result_name(result), "detail", json_of_text(detail));
    if (result == RESULT_WRONG)
        add_evidence(object, &test_case, traced);
    json_array_append_new(probes, object);
    tidld_free(traced);
    return trial_finish(&trial, traced != NULL, err);
}

/* One convolution's Q for a frame and then for many dimmer ones shows how TI blends its ranges. */
static bool record_history(struct trial trial, struct pool *pool, json_t *qs, struct error *err)
{
    struct test_case test_case;
    trial.test_case = &test_case;
    if (!case_of_net(pool, build_timed(pool, &timed_layers[0], err), &test_case, err))
        return false;
    const uint8_t *dim = case_dim_frame(pool, &test_case, err);
    if (!dim)
        return false;
    bool ran = trial_load(&trial, "auto");
    for (int i = 0; ran && i < HISTORY_FRAMES; i++) {
        const struct tidld_result *result = trial_run(&trial, i ? dim : test_case.frame, false);
        ran = result != NULL;
        if (ran)
            json_array_append_new(qs, json_integer(result->outputs[0]->q));
        tidld_free(result);
    }
    if (!ran)
        json_array_append_new(qs, json_of_text(trial.error.message));
    return trial_finish(&trial, ran, err);
}

/* A probe may crash the core. One that does not come back ends its measurements. */
static bool can_go_on(const struct trial *trial, struct pool *pool)
{
    pool_free(pool);
    *pool = (struct pool){0};
    return !*trial->test->interrupted && selftest_wait_until_ready(trial->test, trial->core->id);
}

static json_t *add_array(json_t *object, const char *key)
{
    json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

bool measure_core(struct selftest *test, const struct tidld_core *core, bool history,
                  json_t *object, struct error *err)
{
    struct trial trial = {test, core};
    struct pool pool = {0};
    json_t *timings = add_array(object, "timings"), *probes = add_array(object, "probes");
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(timed_layers) && can_go_on(&trial, &pool); i++)
        ok = time_layer(trial, &pool, &timed_layers[i], timings, err);
    if (ok && history && can_go_on(&trial, &pool))
        ok = record_history(trial, &pool, add_array(object, "range_history"), err);
    for (const struct probe *probe = selftest_probes; ok && probe->name && can_go_on(&trial, &pool);
         probe++)
        ok = run_probe(trial, &pool, probe, probes, err);
    pool_free(&pool);
    return ok;
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

void measure_print_summary(const json_t *object)
{
    const char *kind = text_at(object, "kind");
    const json_t *item, *probes = json_object_get(object, "probes");
    size_t index, exact = 0, elsewhere = 0;
    json_array_foreach(probes, index, item)
    {
        if (strcmp(text_at(item, "outcome"), layer_result_name(RESULT_EXACT)) == 0)
            exact++;
        else if (!text_at(item, "detail"))
            elsewhere++;
        else
            terminal_print(STYLE_YELLOW, "On %s, probe %s is %s: %s\n", kind, text_at(item, "name"),
                           text_at(item, "outcome"), text_at(item, "detail"));
    }
    double least = INFINITY, most = 0;
    json_array_foreach(json_object_get(object, "timings"), index, item)
    {
        double run = json_number_value(json_object_get(item, "run_us"));
        double estimate = json_number_value(json_object_get(item, "estimated_us"));
        if (run > 0 && estimate > 0) {
            least = MIN(least, run / estimate);
            most = MAX(most, run / estimate);
        }
    }
    terminal_print(STYLE_PLAIN, "On %s, %zu of %zu probes are exact", kind, exact,
                   json_array_size(probes) - elsewhere);
    if (most > 0)
        terminal_print(STYLE_PLAIN, ", and layers take %.2g to %.2g times their estimate", least,
                       most);
    terminal_print(STYLE_PLAIN, ".\n");
}
