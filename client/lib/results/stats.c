/* The result of stats. */
#include "client/lib/include/tidld.h"
#include "client/lib/results/record.h"

#define AT(field) offsetof(struct tidld_times, field)
static const struct record_field times_fields[] = {
    {"mean", FIELD_REAL, AT(mean)},
    {"p50", FIELD_REAL, AT(p50)},
    {"p99", FIELD_REAL, AT(p99)},
    {"max", FIELD_REAL, AT(max)},
    {0},
};
#undef AT

static const struct record times_record = {.fields = times_fields};

#define AT(field) offsetof(struct tidld_layer_stats, field)
static const struct record_field layer_fields[] = {
    RECORD_LAYER_FIELDS,
    {"q", FIELD_INT, AT(q)},
    {"saturated", FIELD_REAL, AT(saturated)},
    {"time_us", FIELD_MAP, AT(time_us), OPTIONAL, &times_record},
    {0},
};
#undef AT

#define AT(field) offsetof(struct tidld_group_stats, field)
static const struct record_field group_fields[] = {
    {"group", FIELD_INT, AT(group), REQUIRED},
    {"core", FIELD_TEXT, AT(core), REQUIRED},
    {"runs", FIELD_COUNT, AT(runs)},
    {"time_us", FIELD_MAP, AT(time_us), OPTIONAL, &times_record},
    {"queue_us", FIELD_MAP, AT(queue_us), OPTIONAL, &times_record},
    {"estimated_board_us", FIELD_REAL, AT(estimated_board_us)},
    {0},
};
#undef AT

#define AT(field) offsetof(struct tidld_core_stats, field)
static const struct record_field core_fields[] = {
    {"id", FIELD_INT, AT(id), REQUIRED},
    {"kind", FIELD_TEXT, AT(kind), REQUIRED},
    {"runs", FIELD_COUNT, AT(runs)},
    {"utilisation", FIELD_REAL, AT(utilisation)},
    {"time_us", FIELD_MAP, AT(time_us), OPTIONAL, &times_record},
    {"queue_us", FIELD_MAP, AT(queue_us), OPTIONAL, &times_record},
    {0},
};
#undef AT

#define AT(field) offsetof(struct tidld_span, field)
static const struct record_field span_fields[] = {
    {"frame", FIELD_COUNT, AT(frame), REQUIRED},
    {"group", FIELD_INT, AT(group), REQUIRED},
    {"core", FIELD_TEXT, AT(core), REQUIRED},
    {"core_id", FIELD_INT, AT(core_id), REQUIRED},
    {"start_us", FIELD_REAL, AT(start_us), REQUIRED},
    {"run_us", FIELD_REAL, AT(run_us), REQUIRED},
    {0},
};
#undef AT

static const struct record layer_record = {sizeof(struct tidld_layer_stats), layer_fields};
static const struct record group_record = {sizeof(struct tidld_group_stats), group_fields};
static const struct record core_record = {sizeof(struct tidld_core_stats), core_fields};
static const struct record span_record = {sizeof(struct tidld_span), span_fields};

#define AT(field) offsetof(struct tidld_stage_stats, field)
static const struct record_field stage_fields[] = {
    {"runs", FIELD_COUNT, AT(runs)},
    {"time_us", FIELD_MAP, AT(time_us), OPTIONAL, &times_record},
    {"queue_us", FIELD_MAP, AT(queue_us), OPTIONAL, &times_record},
    {0},
};
#undef AT

static const struct record stage_record = {.fields = stage_fields};

/* A model and a camera have these five counts in the same order. */
#define AT(field) (offsetof(struct tidld_stats, field) - offsetof(struct tidld_stats, failed))
static const struct record_field dropped_fields[] = {
    {"failed", FIELD_COUNT, AT(failed)},       {"refused", FIELD_COUNT, AT(refused)},
    {"expired", FIELD_COUNT, AT(expired)},     {"replaced", FIELD_COUNT, AT(replaced)},
    {"cancelled", FIELD_COUNT, AT(cancelled)}, {0},
};
#undef AT

static const struct record dropped_record = {.fields = dropped_fields};

#define AT(field) offsetof(struct tidld_camera_stats, field)
static const struct record_field camera_fields[] = {
    {"name", FIELD_NAME, AT(name)},
    {"priority", FIELD_SIGNED, AT(priority)},
    {"frames", FIELD_COUNT, AT(frames)},
    {"dropped", FIELD_MAP, AT(failed), OPTIONAL, &dropped_record},
    {"fps", FIELD_REAL, AT(fps)},
    {"total_us", FIELD_MAP, AT(total_us), OPTIONAL, &times_record},
    {0},
};
#undef AT

#define AT(field) offsetof(struct tidld_shadow_stats, field)
static const struct record_field shadow_fields[] = {
    {"version", FIELD_INT, AT(version), REQUIRED},
    {"active", FIELD_INT, AT(active)},
    {"share", FIELD_REAL, AT(share)},
    {"frames", FIELD_COUNT, AT(frames)},
    {"failed", FIELD_COUNT, AT(failed)},
    {"agreement", FIELD_REAL, AT(agreement)},
    {"run_us", FIELD_REAL, AT(run_us)},
    {"active_run_us", FIELD_REAL, AT(active_run_us)},
    {"saturated", FIELD_REAL, AT(saturated)},
    {"active_saturated", FIELD_REAL, AT(active_saturated)},
    {0},
};
#undef AT

static const struct record camera_record = {sizeof(struct tidld_camera_stats), camera_fields};
static const struct record shadow_record = {sizeof(struct tidld_shadow_stats), shadow_fields};

#define AT(field) offsetof(struct tidld_stats, field)
static const struct record_field stats_fields[] = {
    {"version", FIELD_INT, AT(version)},
    {"simulated", FIELD_BOOL, AT(simulated)},
    {"frames", FIELD_COUNT, AT(frames), REQUIRED},
    {"dropped", FIELD_MAP, AT(failed), OPTIONAL, &dropped_record},
    {"elapsed_us", FIELD_REAL, AT(elapsed_us)},
    {"queue_us", FIELD_MAP, AT(queue_us), OPTIONAL, &times_record},
    {"run_us", FIELD_MAP, AT(run_us), OPTIONAL, &times_record},
    {"total_us", FIELD_MAP, AT(total_us), OPTIONAL, &times_record},
    {"layers", FIELD_LIST, AT(layers), REQUIRED, &layer_record},
    {"groups", FIELD_LIST, AT(groups), REQUIRED, &group_record},
    {"cores", FIELD_LIST, AT(cores), REQUIRED, &core_record},
    {"timeline", FIELD_LIST, AT(timeline), OPTIONAL, &span_record},
    {"decode", FIELD_MAP, AT(decode), OPTIONAL, &stage_record},
    {"tail", FIELD_MAP, AT(tail), OPTIONAL, &stage_record},
    {"winner_saturated", FIELD_REAL, AT(winner_saturated)},
    {"cameras", FIELD_LIST, AT(cameras), OPTIONAL, &camera_record},
    {"shadow", FIELD_PART, AT(shadow), OPTIONAL, &shadow_record},
    {0},
};
#undef AT

const struct record record_of_stats = {sizeof(struct tidld_stats), stats_fields};
