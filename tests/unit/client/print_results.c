/* Prints a frame's labelled results from libtidld's structs, as JSON: print-results URL MODEL
 * PICTURE [THEN] */
#include <math.h>
#include <stdio.h>
#include <tidld.h>

/* Opens an item, as [index, label, score, position...]. */
static void print_head(size_t rank, int index, const char *label, double score)
{
    printf(isnan(score) ? "%s[%d, \"%s\", null" : "%s[%d, \"%s\", %.9g", rank ? ", " : "", index,
           label, score);
}

static void print_outputs(const struct tidld_tensor *const *outputs, size_t count)
{
    putchar('[');
    for (size_t o = 0; o < count; o++) {
        const struct tidld_tensor *output = outputs[o];
        printf(o ? ", [" : "[");
        for (size_t i = 0; i < output->class_count; i++) {
            const struct tidld_class *class = output->classes[i];
            print_head(i, class->index, class->label, class->score);
            putchar(']');
        }
        for (size_t i = 0; i < output->point_count; i++) {
            const struct tidld_point *point = output->points[i];
            print_head(i, point->index, point->label, point->score);
            printf(", %.9g, %.9g]", point->x, point->y);
        }
        for (size_t i = 0; i < output->box_count; i++) {
            const struct tidld_detection *box = output->boxes[i];
            print_head(i, box->index, box->label, box->score);
            printf(", %g, %g, %g, %g", box->left, box->top, box->right, box->bottom);
            if (box->output_count) {
                printf(", ");
                print_outputs(box->outputs, box->output_count);
            }
            putchar(']');
        }
        if (output->kind == TIDLD_KIND_VALUES)
            printf("[%.9g, %.9g, %.9g]", output->min, output->mean, output->max);
        putchar(']');
    }
    putchar(']');
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    struct tidld_error error;
    struct tidld *client = tidld_open(argv[1], NULL, &error);
    struct tidld_frame frame = {.model = argv[2], .path = argv[3], .then = argv[4]};
    const struct tidld_result *result = client ? tidld_infer(client, &frame, &error) : NULL;
    tidld_close(client);
    if (!result) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    print_outputs(result->outputs, result->output_count);
    tidld_free(result);
    return 0;
}
