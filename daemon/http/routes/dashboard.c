/* The files of daemon/http/dashboard/, built into the program. */
#include <string.h>

#include "base/bytes.h"
#include "daemon/http/routes/routes.h"

#define SCRIPT "text/javascript; charset=utf-8"

/* X(symbol, file, content type) */
#define FILES(X)                                       \
    X(index, "index.html", "text/html; charset=utf-8") \
    X(style, "style.css", "text/css; charset=utf-8")   \
    X(icon, "icon.svg", "image/svg+xml")               \
    X(main, "main.js", SCRIPT)                         \
    X(page, "page.js", SCRIPT)                         \
    X(daemon, "daemon.js", SCRIPT)                     \
    X(cores, "cores.js", SCRIPT)                       \
    X(models, "models.js", SCRIPT)                     \
    X(layers, "layers.js", SCRIPT)                     \
    X(result, "result.js", SCRIPT)                     \
    X(cameras, "cameras.js", SCRIPT)                   \
    X(picture, "picture.js", SCRIPT)                   \
    X(package, "package.js", SCRIPT)

/* Each becomes a string that ends in a NUL. */
#define EMBED(symbol, file, type)                         \
    __asm__(".pushsection .rodata\n"                      \
            "dashboard_" #symbol ":\n"                    \
            ".incbin \"" DASHBOARD_FOLDER "/" file "\"\n" \
            ".byte 0\n"                                   \
            ".popsection");                               \
    extern const char dashboard_##symbol[] __attribute__((visibility("hidden")));
FILES(EMBED)

#define ROW(symbol, file, type) {file, type, dashboard_##symbol},
static const struct {
    const char *name, *content_type, *text;
} files[] = {FILES(ROW)};

bool dashboard_write(struct http_request *request, struct error *err)
{
    const char *name = request->name ? request->name : files[0].name;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (strcmp(files[i].name, name) == 0) {
            request->content_type = files[i].content_type;
            request->constant_reply = bytes_of_text(files[i].text);
            return true;
        }
    }
    return fail(err, ERR_NOT_FOUND, "the dashboard has no file \"%.64s\"; it starts at /", name);
}
