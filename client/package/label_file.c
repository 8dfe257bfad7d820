#include "client/package/label_file.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "client/package/label_lines.h"

bool labels_parse(struct pool *pool, struct bytes content, struct labels *labels, struct error *err)
{
    char *text = text_decode(pool, content, err);
    if (!text)
        return false;
    text = text_trim(text);
    bool ok;
    bool is_python = text[0] == '{' && isdigit((unsigned char)text[1]);
    if ((text[0] == '{' && !is_python) || (text[0] == '[' && !isalpha((unsigned char)text[1]))) {
        json_t *json = json_parse_file(content, err);
        ok = json && labels_from_json(pool, json, labels, err);
        json_decref(json);
    } else if (strstr(text, "item {") || strstr(text, "item{")) {
        ok = labels_from_label_map(pool, text, labels, err);
    } else {
        ok = labels_from_lines(pool, text, labels, err);
    }
    for (size_t i = 0; ok && i < labels->count; i++)
        if (labels->items[i].name && !*labels->items[i].name)
            labels->items[i].name = NULL; /* as in JSON, so that the class is shown by number */
    return ok && (labels->count ||
                  fail(err, ERR_INVALID_MODEL, "it names no class; write a name on each line"));
}

bool labels_read(struct pool *pool, const char *path, struct labels *labels, struct error *err)
{
    struct bytes content;
    return file_read(pool, path, &content, err) &&
           (labels_parse(pool, content, labels, err) || fail_within(err, "%s", path));
}
