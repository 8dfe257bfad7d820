/* What each operator accepts, and the way to its kernel. */
#include <math.h>
#include <string.h>

#include "engine/tail/kernels.h"

enum { EXACT_IN_FLOAT = 1 << 24 };

#define OP_ROW(constant, name, operands) {name, operands},
#define ELEMENTWISE_ROW(constant, name, operands, formula) {name, operands},
static const struct {
    const char *name;
    int operands;
} ops[] = {TAIL_ELEMENTWISE(ELEMENTWISE_ROW) TAIL_OTHERS(OP_ROW)};

const char *tail_op_name(enum tail_op op)
{
    return ops[op].name;
}

int tail_op_operands(enum tail_op op)
{
    return ops[op].operands;
}

static bool is_whole(double number, int64_t least, int64_t most)
{
    return number >= (double)least && number <= (double)most && number == trunc(number);
}

/* The axis that the first argument names, or -1. */
static int axis_of(const struct tail_job *job)
{
    double axis = job->operation->arguments[0];
    return is_whole(axis, 0, job->operands[0].dims.rank - 1) ? (int)axis : -1;
}

static bool fits_elementwise(const struct tail_job *job)
{
    struct dims dims = {0};
    struct error ignored;
    for (int i = 0; i < job->count; i++)
        if (!dims_broadcast(dims, job->operands[i].dims, &dims, &ignored))
            return false;
    return dims_equal(dims, job->operation->dims);
}

static bool fits_source(const struct tail_job *job)
{
    return job->operation->op == TAIL_CONSTANT ||
           is_whole(job->operation->arguments[0], 0, INT16_MAX);
}

static bool fits_reshape(const struct tail_job *job)
{
    return dims_count(job->operands[0].dims) == dims_count(job->operation->dims);
}

static bool fits_view(const struct tail_job *job)
{
    const double *arguments = job->operation->arguments;
    struct dims dims = job->operation->dims;
    for (int i = 0; i <= dims.rank; i++)
        if (!is_whole(arguments[i], -DIMS_MAX_ELEMENTS, DIMS_MAX_ELEMENTS))
            return false;
    int64_t least = (int64_t)arguments[0], most = least;
    for (int i = 0; i < dims.rank; i++)
        *(arguments[1 + i] < 0 ? &least : &most) += (int64_t)arguments[1 + i] * (dims.at[i] - 1);
    return least >= 0 && most < dims_count(job->operands[0].dims);
}

static bool fits_concat(const struct tail_job *job)
{
    int axis = axis_of(job);
    if (axis < 0)
        return false;
    struct dims left = job->operation->dims;
    for (int i = 0; i < job->count; i++) {
        struct dims part = job->operands[i].dims;
        part.at[axis] = left.at[axis] -= part.at[axis];
        if (!dims_equal(part, left))
            return false;
    }
    return left.at[axis] == 0;
}

/* Whether the result is the first operand with another size along the axis. */
static bool fits_with_size(const struct tail_job *job, int64_t size)
{
    struct dims dims = job->operands[0].dims;
    if (axis_of(job) < 0)
        return false;
    dims.at[axis_of(job)] = size;
    return dims_equal(dims, job->operation->dims);
}

static bool fits_gather(const struct tail_job *job)
{
    return fits_with_size(job, dims_count(job->operands[1].dims)) &&
           job->operands[0].dims.at[axis_of(job)] <= EXACT_IN_FLOAT;
}

static bool fits_pad(const struct tail_job *job)
{
    struct dims from = job->operands[0].dims, to = job->operation->dims;
    for (int i = 0; from.rank == to.rank && i < to.rank; i++)
        if (!is_whole(job->operation->arguments[1 + i], 0, to.at[i] - from.at[i]))
            return false;
    return from.rank == to.rank && to.rank > 0;
}

static bool fits_softmax(const struct tail_job *job)
{
    return axis_of(job) >= 0 && dims_equal(job->operands[0].dims, job->operation->dims);
}

static bool fits_reduction(const struct tail_job *job)
{
    return fits_with_size(job, 1);
}

static bool fits_matmul(const struct tail_job *job)
{
    struct dims a = job->operands[0].dims, b = job->operands[1].dims;
    return a.rank == 3 && b.rank == 3 && a.at[2] == b.at[1] &&
           (a.at[0] == b.at[0] || MIN(a.at[0], b.at[0]) == 1) &&
           dims_equal(job->operation->dims,
                      (struct dims){3, {MAX(a.at[0], b.at[0]), a.at[1], b.at[2]}});
}

static bool fits_resize(const struct tail_job *job)
{
    struct dims from = job->operands[0].dims, to = job->operation->dims;
    bool ok = from.rank == to.rank && to.rank >= 2;
    from.rank = to.rank -= 2;
    return ok && dims_equal(from, to);
}

static bool fits_suppress(const struct tail_job *job)
{
    struct dims scores = job->operands[1].dims, rows = job->operation->dims;
    return scores.rank == 2 && MAX(scores.at[0], scores.at[1]) <= EXACT_IN_FLOAT &&
           dims_equal(job->operands[0].dims, (struct dims){2, {scores.at[0], 4}}) &&
           rows.rank == 2 && rows.at[1] == TAIL_SUPPRESS_ROW;
}

static void copy(const struct tail_job *job)
{
    memcpy(job->out, job->operands[0].values,
           (size_t)dims_count(job->operation->dims) * sizeof(float));
}

enum { ONE_AND_EACH_AXIS = -1 };

static const struct kind {
    int arguments;
    bool (*fits)(const struct tail_job *job);
    void (*run)(const struct tail_job *job);
} kinds[TAIL_OP_COUNT] = {
    [TAIL_ADD] = {0, fits_elementwise, tail_elementwise},
    [TAIL_INPUT] = {1, fits_source},
    [TAIL_CONSTANT] = {0, fits_source},
    [TAIL_RESHAPE] = {0, fits_reshape, copy},
    [TAIL_VIEW] = {ONE_AND_EACH_AXIS, fits_view, tail_view},
    [TAIL_CONCAT] = {1, fits_concat, tail_concat},
    [TAIL_GATHER] = {1, fits_gather, tail_gather},
    [TAIL_PAD] = {ONE_AND_EACH_AXIS, fits_pad, tail_pad},
    [TAIL_SOFTMAX] = {1, fits_softmax, tail_softmax},
    [TAIL_REDUCE_SUM] = {1, fits_reduction, tail_reduce},
    [TAIL_REDUCE_PRODUCT] = {1, fits_reduction, tail_reduce},
    [TAIL_REDUCE_MAX] = {1, fits_reduction, tail_reduce},
    [TAIL_REDUCE_MIN] = {1, fits_reduction, tail_reduce},
    [TAIL_ARGMAX] = {2, fits_reduction, tail_argmax},
    [TAIL_MATMUL] = {0, fits_matmul, tail_matmul},
    [TAIL_RESIZE] = {4, fits_resize, tail_resize},
    [TAIL_SUPPRESS] = {3, fits_suppress, tail_suppress},
};

static const struct kind *kind_of(const struct tail_operation *operation)
{
    return &kinds[tail_op_is_elementwise(operation->op) ? TAIL_ADD : operation->op];
}

int tail_argument_count(const struct tail_operation *operation)
{
    int count = kind_of(operation)->arguments;
    return count == ONE_AND_EACH_AXIS ? 1 + operation->dims.rank : count;
}

bool tail_operation_check(const struct tail_operation *operation,
                          const struct tail_operand *operands, int count, struct error *err)
{
    const char *name = tail_op_name(operation->op);
    int needed = tail_op_operands(operation->op);
    if (!dims_check(operation->dims, err))
        return false;
    if (needed < 0 ? count < 1 : count != needed)
        return fail(err, ERR_INVALID_MODEL, "%s cannot take %d operands", name, count);
    bool sound = dims_count(operation->dims) > 0;
    for (int i = 0; i < count; i++)
        sound &= dims_count(operands[i].dims) > 0;
    for (int i = 0; i < tail_argument_count(operation); i++)
        sound &= fabs(operation->arguments[i]) <= 0x1.fffffep127;
    if (sound && kind_of(operation)->fits(&(struct tail_job){operation, operands, count}))
        return true;
    return fail(err, ERR_INVALID_MODEL, "%s with these arguments cannot make %s from %s", name,
                dims_text(operation->dims).text,
                count ? dims_text(operands[0].dims).text : "nothing");
}

double tail_operation_work(const struct tail_operation *operation,
                           const struct tail_operand *operands)
{
    double results = (double)dims_count(operation->dims);
    if (operation->op == TAIL_MATMUL)
        return results * (double)operands[0].dims.at[2];
    if (operation->op == TAIL_SUPPRESS) {
        double kept = (double)operation->dims.at[0];
        return kept * (1 + kept / 2) * (double)dims_count(operands[1].dims);
    }
    if (operation->op == TAIL_ARGMAX || tail_op_reduces_by(operation->op) != TAIL_OP_COUNT)
        return (double)dims_count(operands[0].dims);
    return operation->op == TAIL_RESHAPE || operation->op == TAIL_CONSTANT ? 0 : results;
}

void tail_operation_run(const struct tail_operation *operation, const struct tail_operand *operands,
                        int count, float *out)
{
    kind_of(operation)->run(&(struct tail_job){operation, operands, count, out});
}
