/* Typed values out of a prototxt's fields. */
#include "client/import/caffe/prototxt.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

struct prototxt_field *field_next(struct prototxt_field *block, const char *name,
                                  struct prototxt_field *after)
{
    struct prototxt_field *field = after ? after->next : block ? block->children : NULL;
    while (field && strcmp(field->name, name) != 0)
        field = field->next;
    if (field)
        field->used = true;
    return field;
}

int field_count(struct prototxt_field *block, const char *name)
{
    int count = 0;
    for (struct prototxt_field *field = NULL; (field = field_next(block, name, field));)
        count++;
    return count;
}

static void mistake(struct caffe_settings *s, const struct prototxt_field *field,
                    const char *problem)
{
    if (!s->failed)
        error_set(s->err, ERR_INVALID_MODEL, "'%s%s%s' on line %d %s", field->name,
                  field->value ? ": " : "", field->value ? field->value : "", field->line, problem);
    s->failed = true;
}

static struct prototxt_field *get_single(struct caffe_settings *s, struct prototxt_field *block,
                                         const char *name)
{
    struct prototxt_field *field = field_next(block, name, NULL);
    struct prototxt_field *again = field ? field_next(block, name, field) : NULL;
    if (again)
        mistake(s, again, "is the second of its name; remove one");
    return field;
}

struct prototxt_field *settings_block(struct caffe_settings *s, struct prototxt_field *block,
                                      const char *name)
{
    struct prototxt_field *field = get_single(s, block, name);
    if (field && field->value)
        mistake(s, field, "must be a block in braces");
    return field;
}

static const char *to_text(struct caffe_settings *s, const struct prototxt_field *field)
{
    if (!field->value)
        mistake(s, field, "must be a value, not a block");
    return field->value ? field->value : "";
}

static int32_t to_int(struct caffe_settings *s, const struct prototxt_field *field,
                      int32_t otherwise)
{
    const char *text = to_text(s, field);
    char *end;
    long long value = strtoll(text, &end, 0);
    if (end != text && !*end && value >= INT32_MIN && value <= INT32_MAX)
        return (int32_t)value;
    mistake(s, field, "must be a whole number of 32 bits");
    return otherwise;
}

static float to_real(struct caffe_settings *s, const struct prototxt_field *field, float otherwise)
{
    const char *text = to_text(s, field);
    char *end;
    float value = strtof(text, &end);
    if (end != text && !end[*end == 'f' || *end == 'F'] && !isnan(value))
        return value;
    mistake(s, field, "must be a number");
    return otherwise;
}

const char *settings_text(struct caffe_settings *s, struct prototxt_field *block, const char *name)
{
    const struct prototxt_field *field = get_single(s, block, name);
    return field ? to_text(s, field) : NULL;
}

int32_t settings_int(struct caffe_settings *s, struct prototxt_field *block, const char *name,
                     int32_t otherwise)
{
    const struct prototxt_field *field = get_single(s, block, name);
    return field ? to_int(s, field, otherwise) : otherwise;
}

float settings_real(struct caffe_settings *s, struct prototxt_field *block, const char *name,
                    float otherwise)
{
    const struct prototxt_field *field = get_single(s, block, name);
    return field ? to_real(s, field, otherwise) : otherwise;
}

bool settings_bool(struct caffe_settings *s, struct prototxt_field *block, const char *name,
                   bool otherwise)
{
    const struct prototxt_field *field = get_single(s, block, name);
    if (!field)
        return otherwise;
    const char *text = to_text(s, field);
    if (strcmp(text, "t") == 0 || strcmp(text, "f") == 0)
        return *text == 't';
    struct error ignored;
    if (!text_to_bool(text, &otherwise, &ignored))
        mistake(s, field, "must be true or false");
    return otherwise;
}

int settings_choice(struct caffe_settings *s, struct prototxt_field *block, const char *name,
                    const char *const *choices, int otherwise)
{
    const struct prototxt_field *field = get_single(s, block, name);
    if (!field)
        return otherwise;
    const char *text = to_text(s, field);
    char problem[128] = "must be one of";
    for (int i = 0; choices[i]; i++) {
        if (!*choices[i])
            continue;
        if (strcasecmp(text, choices[i]) == 0 || (text[0] == '0' + i && !text[1]))
            return i;
        size_t used = strlen(problem);
        snprintf(problem + used, sizeof problem - used, " %s", choices[i]);
    }
    mistake(s, field, problem);
    return otherwise;
}

/* The next field of a repeated one, of which `count` have been taken. */
static struct prototxt_field *get_next(struct caffe_settings *s, struct prototxt_field *block,
                                       const char *name, struct prototxt_field *after, int count,
                                       int room)
{
    struct prototxt_field *field = field_next(block, name, after);
    if (!field || count < room)
        return field;
    char problem[64];
    snprintf(problem, sizeof problem, "is one more than the %d that can be given", room);
    mistake(s, field, problem);
    return NULL;
}

int settings_texts(struct caffe_settings *s, struct prototxt_field *block, const char *name,
                   const char **values, int room)
{
    int count = 0;
    for (struct prototxt_field *field = NULL;
         (field = get_next(s, block, name, field, count, room));)
        values[count++] = to_text(s, field);
    return count;
}

int settings_ints(struct caffe_settings *s, struct prototxt_field *block, const char *name,
                  int64_t *values, int room)
{
    int count = 0;
    for (struct prototxt_field *field = NULL;
         (field = get_next(s, block, name, field, count, room));)
        values[count++] = to_int(s, field, 0);
    return count;
}

int settings_reals(struct caffe_settings *s, struct prototxt_field *block, const char *name,
                   float *values, int room)
{
    int count = 0;
    for (struct prototxt_field *field = NULL;
         (field = get_next(s, block, name, field, count, room));)
        values[count++] = to_real(s, field, 0);
    return count;
}
