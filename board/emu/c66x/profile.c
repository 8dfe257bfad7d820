#include "board/emu/c66x/profile.h"

#include <inttypes.h>
#include <stdlib.h>

struct row {
    const char *name;
    struct c66x_counts counts;
};

static uint64_t cycles_of(const struct row *row)
{
    uint64_t cycles = row->counts.issued;
    for (int kind = 0; kind < STALL_KINDS; kind++)
        cycles += row->counts.stalls[kind];
    return cycles;
}

static int dearest_first(const void *left, const void *right)
{
    uint64_t a = cycles_of(left), b = cycles_of(right);
    return (a < b) - (a > b);
}

static void print_row(FILE *out, const struct row *row)
{
    fprintf(out, "%11" PRIu64 " %11" PRIu64, cycles_of(row), row->counts.issued);
    for (int kind = 0; kind < STALL_KINDS; kind++)
        fprintf(out, " %9" PRIu64, row->counts.stalls[kind]);
    fprintf(out, "  %s\n", row->name);
}

void c66x_profile_print(FILE *out, const struct c66x_program *program,
                        const struct c66x_counts *counts)
{
    static const char *const titles[STALL_KINDS] = {"cross", "bank", "l1d",     "l1p",
                                                    "store", "ddr",  "uncached"};
    size_t count = program->symbol_count + 1;
    struct row total = {"(total)"}, *rows = calloc(count, sizeof *rows);
    if (!rows)
        abort();
    for (size_t i = 0; i < count; i++) {
        rows[i] = (struct row){i + 1 < count ? program->symbols[i].name : "(unnamed)", counts[i]};
        total.counts.issued += counts[i].issued;
        for (int kind = 0; kind < STALL_KINDS; kind++)
            total.counts.stalls[kind] += counts[i].stalls[kind];
    }
    qsort(rows, count, sizeof *rows, dearest_first);

    fprintf(out, "%11s %11s", "cycles", "issue");
    for (int kind = 0; kind < STALL_KINDS; kind++)
        fprintf(out, " %9s", titles[kind]);
    fputs("  symbol\n", out);
    print_row(out, &total);
    for (size_t i = 0; i < count && cycles_of(&rows[i]); i++)
        print_row(out, &rows[i]);
    free(rows);
}
