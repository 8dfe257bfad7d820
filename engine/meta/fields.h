/*
 * Reading the fields of model.json. A field that is left out or null keeps its default, and a wrong
 * one fails with ERR_INVALID_MODEL. Lists of names end in NULL.
 */
#pragma once

#include <jansson.h>

#include "base/pool.h"

/* NULL if it is left out or null. */
json_t *field_get(const json_t *object, const char *key);

bool field_text(struct pool *pool, const json_t *object, const char *key, const char **text,
                struct error *err);
bool field_int(const json_t *object, const char *key, int min, int max, int *number,
               struct error *err);
bool field_bool(const json_t *object, const char *key, bool *flag, struct error *err);

/* These take the value itself, and `what` names it in an error. */
bool field_to_text(struct pool *pool, const json_t *value, const char *what, const char **text,
                   struct error *err);
bool field_to_int(const json_t *value, const char *what, int min, int max, int *number,
                  struct error *err);
bool field_to_choice(const json_t *value, const char *what, const char *const *names, int *choice,
                     struct error *err);

/* Refuses any other key, and names the nearest. */
bool field_check_keys(const json_t *object, const char *const *keys, struct error *err);
