#include "engine/meta/fields.h"

#include <math.h>
#include <string.h>

#include "base/wording.h"

json_t *field_get(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

bool field_to_text(struct pool *pool, const json_t *value, const char *what, const char **text,
                   struct error *err)
{
    if (!value || json_is_null(value))
        return true;
    if (!json_is_string(value))
        return fail(err, ERR_INVALID_MODEL, "%s must be text", what);
    *text = pool_copy(pool, json_string_value(value), json_string_length(value), err);
    return *text != NULL;
}

bool field_text(struct pool *pool, const json_t *object, const char *key, const char **text,
                struct error *err)
{
    return field_to_text(pool, field_get(object, key), key, text, err);
}

bool field_to_int(const json_t *value, const char *what, int min, int max, int *number,
                  struct error *err)
{
    if (!value)
        return true;
    double real = json_number_value(value);
    if (!json_is_number(value) || real != floor(real) || real < min || real > max)
        return fail(err, ERR_INVALID_MODEL, "%s must be a whole number from %d to %d", what, min,
                    max);
    *number = (int)real;
    return true;
}

bool field_int(const json_t *object, const char *key, int min, int max, int *number,
               struct error *err)
{
    return field_to_int(field_get(object, key), key, min, max, number, err);
}

bool field_bool(const json_t *object, const char *key, bool *flag, struct error *err)
{
    const json_t *value = field_get(object, key);
    if (value)
        *flag = json_is_true(value);
    return !value || json_is_boolean(value) ||
           fail(err, ERR_INVALID_MODEL, "%s must be true or false", key);
}

bool field_to_choice(const json_t *value, const char *what, const char *const *names, int *choice,
                     struct error *err)
{
    if (!value)
        return true;
    *choice = json_is_string(value) ? text_find_choice(json_string_value(value), names) : -1;
    return *choice >= 0 ||
           fail(err, ERR_INVALID_MODEL, "%s must be %s", what, text_of_choices(names).text);
}

bool field_check_keys(const json_t *object, const char *const *keys, struct error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value)
    {
        struct nearest nearest = {key};
        for (const char *const *known = keys; *known; known++)
            nearest_offer(&nearest, *known);
        if (nearest.name && strcmp(key, nearest.name) != 0)
            return fail(err, ERR_INVALID_MODEL, "unknown key '%.60s'; the nearest is %s", key,
                        nearest.name);
    }
    return true;
}
