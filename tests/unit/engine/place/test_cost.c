/*
 * The cost model against the timings that TI published for one core of an AM5749. Prints each
 * point's error, its error when its network is left out of the fit, and the prices of a fresh fit.
 */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "engine/place/cost.h"
#include "engine/place/groups.h"
#include "tests/support/test.h"
#include "tests/support/ti_models.h"

#define JSEG_GRAPH "test/testvecs/config/tidl_models/jsegnet21/tidl_net_jsegnet21v2.bin"

struct timing {
    const char *name;
    const char *model; /* one of TI's, or the path of a net.bin whose weights are not at hand */
    double zeros;      /* of such a file's weights, taken as evenly spread */
    double ms[2];      /* on an EVE and on a DSP; 0 if not published */
    int first, last;   /* layers; 0, 0 for all */
};

static const struct timing timings[] = {
    {"JacintoNet11 sparse", "j11_v2", 0, {103.2, 115.9}},
    {"JacintoNet11 sparse", "j11_v2", 0, {106.5, 117.9}},
    {"JacintoNet11 sparse", "j11_v2", 0, {112, 120}},
    {"JacintoNet11 1-11", "j11_v2", 0, {57.5, 0}, 1, 11},
    {"JacintoNet11 12-14", "j11_v2", 0, {0, 6.5}, 12, 14},
    {"JacintoNet11 dense", "j11_v2_dense", 0, {203.2, 370.6}},
    {"JSegNet21 sparse", "jseg21", 0, {251.8, 812.7}},
    {"JSegNet21 76% zeros", JSEG_GRAPH, 0.76, {309.7, 1101.1}},
    {"JSegNet21 dense", JSEG_GRAPH, 0, {1236.8, 3826.0}},
    {"SqueezeNet 1.1", "squeeze1_1", 0, {237.6, 1008.9}},
    {"MobileNetV1", "graphs-only/tidl_net_mobilenet_1_224.bin", 0.01, {559.2, 717.1}},
    {"InceptionV1", "graphs-only/tidl_net_inceptionv1_224.bin", 0.02, {643.8, 2236.0}},
    {"LeNet", "mnist_lenet", 0, {3.1, 0}},
};
enum { TIMINGS = COUNT_OF(timings) };

static bool is_fitted(enum cost_term term, enum core_kind kind)
{
    return term <= COST_WEIGHT || term == (kind == CORE_EVE ? COST_CLASS : COST_POOLED);
}

static struct cost_terms terms_of(const struct timing *timing)
{
    struct pool pool = {0};
    struct net *net = ti_net(&pool, timing->model);
    struct cost_terms sum = {0};
    struct layer_set layers = net_all_layers(net);
    FOR_EACH_LAYER (layer, &layers) {
        if (timing->last && (layer < timing->first || layer > timing->last))
            continue;
        struct cost_terms terms = cost_terms_of_layer(net, layer);
        for (enum cost_term term = 0; term < COST_TERM_COUNT; term++)
            sum.of[term] += terms.of[term] * (term <= COST_WEIGHT ? 1 - timing->zeros : 1);
    }
    pool_free(&pool);
    return sum;
}

static double relative_error(const struct cost_terms *terms, const struct cost_terms *prices,
                             double ms)
{
    double ns = 0;
    for (enum cost_term term = 0; term < COST_TERM_COUNT; term++)
        ns += terms->of[term] * prices->of[term];
    return ns / (ms * 1e6) - 1;
}

/* The first word of the name, so that a network's variants are left out together. */
static bool is_same_network(const struct timing *a, const struct timing *b)
{
    return b && strncmp(a->name, b->name, strcspn(a->name, " ")) == 0;
}

/* Non-negative least squares on relative error, by coordinate descent from zero. */
static struct cost_terms fit(const struct cost_terms *terms, enum core_kind kind,
                             const struct timing *left_out)
{
    struct cost_terms prices = cost_prices(kind);
    for (enum cost_term term = 0; term < COST_TERM_COUNT; term++)
        prices.of[term] = is_fitted(term, kind) ? 0 : prices.of[term];
    for (int step = 0; step < 500 * COST_TERM_COUNT; step++) {
        enum cost_term term = step % COST_TERM_COUNT;
        double slope = 0, curvature = 0;
        for (int i = 0; i < TIMINGS && is_fitted(term, kind); i++) {
            double ms = timings[i].ms[kind];
            if (ms == 0 || is_same_network(&timings[i], left_out))
                continue;
            double share = terms[i].of[term] / (ms * 1e6);
            slope += share * relative_error(&terms[i], &prices, ms);
            curvature += share * share;
        }
        if (curvature > 0)
            prices.of[term] = fmax(prices.of[term] - slope / curvature, 0);
    }
    return prices;
}

static void report_kind(const struct cost_terms *terms, enum core_kind kind, double worst_allowed)
{
    struct cost_terms prices = cost_prices(kind), fresh = fit(terms, kind, NULL);
    printf("%-20s %9s %9s %7s %9s\n", core_kind_name(kind), "TI, ms", "model", "error", "left out");
    double worst = 0, squares = 0, count = 0;
    for (int i = 0; i < TIMINGS; i++) {
        double ms = timings[i].ms[kind];
        if (ms == 0)
            continue;
        struct cost_terms without = fit(terms, kind, &timings[i]);
        double error = relative_error(&terms[i], &prices, ms);
        printf("%-20s %9.1f %9.1f %+6.0f%% %+8.0f%%\n", timings[i].name, ms, ms * (1 + error),
               100 * error, 100 * relative_error(&terms[i], &without, ms));
        worst = fmax(worst, fabs(error));
        squares += error * error;
        count++;
    }
    printf("worst %.0f%%, root mean square %.0f%%; a fresh fit gives", 100 * worst,
           100 * sqrt(squares / count));
    for (enum cost_term term = 0; term < COST_TERM_COUNT; term++)
        printf(" %.3g", fresh.of[term]);
    printf("\n\n");
    assert_true(worst <= worst_allowed);
    for (enum cost_term term = 0; term < COST_TERM_COUNT; term++)
        assert_true(fabs(fresh.of[term] - prices.of[term]) <= 0.01 * prices.of[term]);
}

static void prices_are_the_best_fit_and_within_the_stated_error(void **state)
{
    (void)state;
    struct cost_terms terms[TIMINGS];
    for (int i = 0; i < TIMINGS; i++)
        terms[i] = terms_of(&timings[i]);
    report_kind(terms, CORE_EVE, 0.255);
    report_kind(terms, CORE_DSP, 0.235);
}

static void the_ssd_is_predicted_without_being_fitted(void **state)
{
    (void)state;
    struct pool pool = {0};
    struct net *net = ti_model_named(&pool, "jdetnet").net;
    struct place_target board = place_target_of_board(NULL);
    struct layer_set layers = net_all_layers(net);
    double ms = 0;
    FOR_EACH_LAYER (layer, &layers)
        ms += 1e-6 * cost_of_layer(&board, groups_file_kind(net->layers[layer].group), net, layer);
    printf("SSD on an EVE and a DSP: TI 165.8 and 169.5 ms, model %.1f\n", ms);
    assert_true(fabs(ms / 165.8 - 1) < 0.1);
    pool_free(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prices_are_the_best_fit_and_within_the_stated_error),
        cmocka_unit_test(the_ssd_is_predicted_without_being_fitted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
