#include "board/doctor/doctor.h"
#include "board/doctor/firmware_file.h"
#include "board/remoteproc/region.h"

static bool fit_one(struct pool *memory, const struct chosen_processor *processor,
                    struct extent region, FILE *out, struct error *err)
{
    struct firmware_file file;
    struct extent pool;
    if (!firmware_file_read(memory, processor, &file, err) ||
        !device_tree_find_pool(&processor->rproc, &pool, err) ||
        !firmware_file_check_layout(region, pool, err))
        return false;
    if (firmware_file_fits(&file, region, pool))
        return true;
    if (!firmware_file_fit(&file, region, pool, err))
        return false;
    fprintf(out, "%s now has the shared region at %#x and its pool at %#x\n", file.path.text,
            file.table.shared.address, file.table.pool.address);
    return true;
}

static bool fit_all(struct pool *memory, const struct remoteproc_options *options, FILE *out,
                    struct error *err)
{
    struct choice choice;
    struct wire_span span;
    struct sysfs_path other;
    if (!choose_processors(memory, options, &choice, err) ||
        !region_locate(options->root, options->shared_region, &span, err))
        return false;
    struct extent region = {span.address, span.size};
    if (!options->shared_region &&
        device_tree_find_overlap(options->root ? options->root : "", region, &other))
        return fail(err, ERR_INVALID_ARGUMENT, "the shared region overlaps %s; see tidld --doctor",
                    other.text);
    for (size_t i = 0; i < choice.count; i++)
        if (!fit_one(memory, &choice.items[i], region, out, err))
            return false;
    return true;
}

bool doctor_fit_firmware(const struct remoteproc_options *options, FILE *out, struct error *err)
{
    struct pool memory = {0};
    bool fitted = fit_all(&memory, options, out, err);
    pool_free(&memory);
    return fitted;
}
