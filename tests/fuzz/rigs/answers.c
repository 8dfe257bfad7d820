#include "tests/fuzz/rigs/answers.h"

#include <nanomsg/nn.h>

#include "client/lib/include/tidld.h"
#include "client/lib/results/record.h"

static const struct {
    const char *method;
    const struct record *record;
} kinds[] = {
    {"info", &record_of_info},
    {"model.list", &record_of_list},
    {"model.get", &record_of_model},
    {"model.load", &record_of_model},
    {"infer", &record_of_result},
    {"stats", &record_of_stats},
    {"model.activate", &record_of_change},
    {"model.rollback", &record_of_change},
    {"model.unload", &record_of_change},
    {"model.delete", &record_of_change},
};

int answer_kind(const char *method)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kinds[i].method, method) == 0)
            return (int)i;
    return -1;
}

static void use_tensor(const struct tidld_tensor *tensor)
{
    size_t best[5];
    struct tidld_box box;
    if (tensor->data)
        touch((struct bytes){tensor->data, tensor->size});
    for (size_t i = tidld_top(tensor, best, COUNT_OF(best)); i > 0; i--)
        REQUIRE(best[i - 1] < tensor->count);
    if (tensor->mask)
        touch(
            (struct bytes){tensor->mask, (size_t)tensor->mask_width * (size_t)tensor->mask_height});
    if (tensor->colours)
        touch((struct bytes){tensor->colours, 3 * tensor->colour_count});
    tidld_value(tensor, tensor->count - 1);
    for (size_t i = 0; tidld_get_box(tensor, i, &box); i++)
        REQUIRE(box.label >= 0);
}

static void use_record(const struct record *record, const char *object);

/* As it lies in the public structs. */
struct list {
    const void *items;
    size_t count;
};

static void use_list(const struct record_field *field, const struct list *list)
{
    const char *const *pointers = list->items;
    if (field->type == FIELD_INTS)
        touch((struct bytes){list->items, list->count * sizeof(int)});
    for (size_t i = 0; field->type == FIELD_TEXTS && i < list->count; i++)
        touch(bytes_of_text(pointers[i]));
    for (size_t i = 0; field->type == FIELD_LIST && i < list->count; i++)
        use_record(field->record, pointers[i]);
}

static void use_record(const struct record *record, const char *object)
{
    for (const struct record_field *field = record->fields; field->key; field++) {
        const void *value = object + field->offset;
        if (field->type == FIELD_TEXT || field->type == FIELD_NAME)
            touch_text(*(const char *const *)value);
        else if (field->type == FIELD_MAP)
            use_record(field->record, value);
        else if (field->type >= FIELD_LIST)
            use_list(field, value);
    }
    const void *whole = object;
    if (record == &record_of_tensor || record == &record_of_output)
        use_tensor(whole);
    if (record == &record_of_info)
        tidld_limit(whole, "max_request");
    for (size_t i = 0; record == &record_of_model && i < 4; i++)
        touch_text(tidld_label(whole, i));
}

bool answer_use(int kind, struct bytes answer, struct error *err)
{
    const struct record *record = kinds[(size_t)kind % COUNT_OF(kinds)].record;
    struct req_message message = {.data = nn_allocmsg(answer.size, 0), .size = answer.size};
    REQUIRE(message.data);
    if (answer.size)
        memcpy(message.data, answer.data, answer.size);
    struct failure failure;
    struct reply *reply = reply_read(&message, &failure);
    *err = failure.error;
    const void *result = reply ? record_make_result(reply, reply->result, record, err) : NULL;
    reply_release(reply);
    if (!result)
        return false;
    use_record(record, result);
    touch_text(tidld_json(result, NULL));
    tidld_free(result);
    return true;
}
