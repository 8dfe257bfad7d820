#include "client/import/quantise/synthetic.h"

/* A photograph that is made smaller than this loses its textures and its small shapes. */
#define USUAL_SIDE 224.0

enum { TINTS = 3 };

/* What all shapes of a picture share. Levels run from 0 to 255. */
struct scene {
    double brightness, contrast, colourfulness, roughness;
    double cast[TINTS];
};

/* An ellipse. Its pattern is laid out along and across it. */
struct leaf {
    double y, x, cosine, sine, length, width;
    double levels[TINTS], shading;
    double roughness, grain_along, grain_across; /* of its texture; grains are per pixel */
    uint64_t seed;
};

static double between(struct rng *rng, double low, double high)
{
    return low + (high - low) * rng_unit(rng);
}

static double octaves_between(struct rng *rng, double low, double high)
{
    return low * pow(high / low, rng_unit(rng));
}

static struct scene choose_scene(struct rng *rng)
{
    struct scene scene;
    scene.brightness = between(rng, 128 - 45, 128 + 45);
    scene.contrast = between(rng, 0.5, 1.2);
    scene.colourfulness = 110 * pow(rng_unit(rng), 2);
    scene.roughness = between(rng, 0, 90);
    for (int i = 0; i < TINTS; i++)
        scene.cast[i] = between(rng, -25, 25);
    return scene;
}

/* The first is the background. */
static struct leaf choose_leaf(const struct scene *scene, struct shape shape, int number,
                               struct rng *rng)
{
    double side = MAX(shape.h, shape.w),
           radius = number ? 0.45 * side / pow(number, 0.55) : side * 16;
    double angle = between(rng, 0, M_PI), stretch = octaves_between(rng, 1, 8);
    struct leaf leaf = {0, 0, cos(angle), sin(angle), radius * stretch, radius / stretch};
    leaf.y = between(rng, 0, shape.h);
    leaf.x = between(rng, 0, shape.w);
    double grey = between(rng, -108, 108);
    for (int i = 0; i < TINTS; i++)
        leaf.levels[i] = scene->brightness + scene->cast[i] +
                         scene->contrast * (grey + scene->colourfulness * between(rng, -1, 1));
    leaf.shading = between(rng, -50, 50) / fmin(radius, side);
    leaf.roughness = scene->roughness * pow(rng_unit(rng), 2);
    leaf.grain_across = octaves_between(rng, 0.05, 1);
    leaf.grain_along = leaf.grain_across * octaves_between(rng, 0.2, 1);
    leaf.seed = rng_next(rng);
    return leaf;
}

/* From -1 to 1, at random where both coordinates are whole, and smooth in between. */
static double noise_at(uint64_t seed, double u, double v)
{
    double row = floor(u), column = floor(v), sum = 0;
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++) {
            struct rng rng = {seed + ((uint64_t)(int64_t)(row + i) << 32) +
                              (uint64_t)(int64_t)(column + j)};
            sum += between(&rng, -1, 1) * (1 - fabs(u - row - i)) * (1 - fabs(v - column - j));
        }
    return sum;
}

static double pattern_at(const struct leaf *leaf, double along, double across)
{
    double u = along * leaf->grain_along, v = across * leaf->grain_across;
    double texture = noise_at(leaf->seed, u, v) + noise_at(~leaf->seed, u / 3, v / 3);
    return leaf->shading * across + leaf->roughness * texture;
}

static void draw_leaf(const struct tensor *input, const struct leaf *leaf, uint8_t *elements)
{
    struct shape shape = input->shape;
    double tall = hypot(leaf->length * leaf->sine, leaf->width * leaf->cosine);
    double wide = hypot(leaf->length * leaf->cosine, leaf->width * leaf->sine);
    for (int y = (int)MAX(leaf->y - tall, 0); y < MIN(leaf->y + tall, shape.h); y++)
        for (int x = (int)MAX(leaf->x - wide, 0); x < MIN(leaf->x + wide, shape.w); x++) {
            double along = (x - leaf->x) * leaf->cosine + (y - leaf->y) * leaf->sine;
            double across = (y - leaf->y) * leaf->cosine - (x - leaf->x) * leaf->sine;
            if (pow(along / leaf->length, 2) + pow(across / leaf->width, 2) > 1)
                continue;
            double pattern = dtype_lowest(input->dtype) + pattern_at(leaf, along, across);
            for (size_t c = 0; c < (size_t)shape.c; c++)
                elements[(c * (size_t)shape.h + (size_t)y) * (size_t)shape.w + (size_t)x] =
                    element_near(input->dtype, leaf->levels[c % TINTS] + pattern);
        }
}

void synthetic_draw(const struct tensor *input, struct rng *rng, uint8_t *elements)
{
    struct scene scene = choose_scene(rng);
    double detail = fmin(MAX(input->shape.h, input->shape.w) / USUAL_SIDE, 1);
    scene.roughness *= detail;
    int count = 1 + (int)(octaves_between(rng, 8, 400) * detail);
    for (int i = 0; i < count; i++) {
        struct leaf leaf = choose_leaf(&scene, input->shape, i, rng);
        draw_leaf(input, &leaf, elements);
    }
}
