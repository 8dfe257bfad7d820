#include "client/compare/report.h"

#include <math.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

struct compared_label compared_label(const struct compared_layer *layer)
{
    const struct traced *traced = layer->traced;
    const char *name = layer->name ? layer->name : traced->type;
    bool known = traced->tensor.producer >= 0;
    struct compared_label label;
    snprintf(label.text, sizeof label.text, "%s %d%s%.120s%s", known ? "layer" : "dump",
             known ? traced->tensor.producer : (int)traced->tensor.id, name ? " (" : "",
             name ? name : "", name ? ")" : "");
    return label;
}

const struct compared_layer *comparison_worst_layer(const struct comparison *comparison)
{
    if (comparison->first_fault >= 0)
        return &comparison->layers[comparison->first_fault];
    const struct compared_layer *worst = NULL;
    for (int i = 0; i < comparison->count; i++) {
        const struct compared_layer *layer = &comparison->layers[i];
        if (!layer->is_softmax && layer->added > (worst ? worst->added : 1e-4))
            worst = layer;
    }
    return worst;
}

static void name_greatest_loss(const struct comparison *comparison, struct buffer *out)
{
    const struct compared_layer *worst = comparison_worst_layer(comparison);
    if (worst)
        buffer_printf(out, " The most that one adds is %.2f%%, in %s.", 100 * worst->added,
                      compared_label(worst).text);
}

void comparison_summarise(const struct comparison *comparison, struct buffer *out)
{
    int counts[VERDICT_FAULT + 1] = {0};
    for (int i = 0; i < comparison->count; i++)
        counts[comparison->layers[i].verdict]++;
    const struct compared_layer *last = &comparison->layers[comparison->count - 1];
    if (counts[VERDICT_SAME] == comparison->count) {
        buffer_printf(out, "No layer differs: all %d are identical.", comparison->count);
    } else if (comparison->first_fault < 0) {
        buffer_printf(out, "No layer is at fault. The last has an error of %.2f%%.",
                      100 * last->error);
        name_greatest_loss(comparison, out);
    } else {
        const struct compared_layer *first = &comparison->layers[comparison->first_fault];
        buffer_printf(out, "First at fault: %s: %s.", compared_label(first).text, first->reason);
        if (counts[VERDICT_INHERITS])
            buffer_printf(out, " Later layers that %s inherit error: %d.",
                          comparison->wired ? "only" : "may only", counts[VERDICT_INHERITS]);
    }
    if (comparison->unmatched > 2 * comparison->count)
        buffer_printf(out, " Few layers could be paired, so these may be different networks.");
}

static void append_escaped(struct buffer *out, const char *text)
{
    struct buffer printable = {0};
    text_append_printable(&printable, text ? text : "");
    out->failed |= printable.failed;
    for (const char *at = buffer_text(&printable); *at; at++) {
        if (strchr("<>&\"'", *at))
            buffer_printf(out, "&#%d;", *at);
        else
            buffer_append(out, at, 1);
    }
    buffer_free(&printable);
}

static const char page_head[] =
    "<!doctype html><html lang=en><meta charset=utf-8>" COMPARISON_HTML_MARK "\n"
    "<meta name=viewport content='width=device-width'><style>\n"
    "body{font:14px/1.45 system-ui,sans-serif;color:#1d2430;max-width:1080px;margin:24px auto;"
    "padding:0 16px}h1{font-size:20px;overflow-wrap:anywhere}\n"
    ".finding{padding:12px 16px;border-left:4px solid #2e8b57;background:#eef7f1}\n"
    ".finding.fault{border-color:#c62828}.fault{background:#fdecea}.inherits{color:#8a6100}\n"
    "table{border-collapse:collapse;width:100%}td,th{padding:4px 8px;text-align:right;"
    "border-bottom:1px solid #e3e6ea}td:first-child,th:first-child{text-align:left;"
    "overflow-wrap:anywhere}thead{position:sticky;top:0;background:#fff}small{color:#667}\n"
    "img{width:112px;height:112px;object-fit:contain;image-rendering:pixelated;display:block;"
    "margin-left:auto}svg{width:100%}svg text{font-size:12px;fill:#556}\n"
    "</style>\n";

enum { CHART_LEFT = 56, CHART_WIDTH = 930, CHART_TOP = 28, DECADE = 48, DECADES = 4 };

/* From 0.01% to 100%, on a logarithmic scale. */
static double chart_y(double share)
{
    return CHART_TOP + DECADE * fmin(fmax(-log10(fmax(share, 1e-9)), -0.2), DECADES);
}

static void append_chart(const struct comparison *comparison, struct buffer *out)
{
    int bottom = CHART_TOP + DECADES * DECADE;
    double step = (double)CHART_WIDTH / comparison->count;
    buffer_printf(out,
                  "<svg viewBox='0 0 1000 %d' role=img><text x=%d y=12>Line: each layer's whole "
                  "error. Bars: the error that it adds.</text>\n",
                  bottom + 24, CHART_LEFT);
    for (int i = 0; i <= DECADES; i++)
        buffer_printf(out,
                      "<path d='M%d %dh%d' stroke='#e3e6ea'/><text x=%d y=%d text-anchor=end>"
                      "%g%%</text>\n",
                      CHART_LEFT, CHART_TOP + i * DECADE, CHART_WIDTH, CHART_LEFT - 6,
                      CHART_TOP + i * DECADE + 4, 100 * pow(10, -i));
    for (int i = 0; i < comparison->count; i++) {
        const struct compared_layer *layer = &comparison->layers[i];
        const struct tensor *tensor = &layer->traced->tensor;
        double x = CHART_LEFT + i * step, top = chart_y(layer->added);
        buffer_printf(out,
                      "<a href='#row%d'><rect x='%.1f' y='%.1f' width='%.1f' height='%.1f' "
                      "fill='%s'><title>",
                      i, x + step / 6, top, step * 2 / 3, bottom - top,
                      layer->verdict == VERDICT_FAULT ? "#c62828" : "#a9c1dd");
        append_escaped(out, compared_label(layer).text);
        buffer_printf(out, "</title></rect></a>\n");
        if (i % DIVIDE_UP(comparison->count, 30) == 0)
            buffer_printf(out, "<text x='%.1f' y=%d text-anchor=middle>%d</text>", x + step / 2,
                          bottom + 16, tensor->producer >= 0 ? tensor->producer : (int)tensor->id);
    }
    buffer_printf(out, "<polyline fill=none stroke='#1d2430' stroke-width=2 points='");
    for (int i = 0; i < comparison->count; i++)
        buffer_printf(out, "%.1f,%.1f ", CHART_LEFT + (i + 0.5) * step,
                      chart_y(comparison->layers[i].error));
    buffer_printf(out, "'/></svg>\n");
}

static bool append_picture(const struct image *image, struct buffer *out, struct error *err)
{
    struct buffer png = {0};
    bool ok = image_encode_png(image, &png, err);
    buffer_printf(out, "<td><img alt='' src='data:image/png;base64,");
    size_t size = sodium_base64_encoded_len(png.size, sodium_base64_VARIANT_ORIGINAL);
    char *text = ok ? (char *)buffer_reserve(out, size) : NULL;
    if (text)
        out->size += strlen(
            sodium_bin2base64(text, size, png.data, png.size, sodium_base64_VARIANT_ORIGINAL));
    buffer_printf(out, "'>");
    buffer_free(&png);
    return ok;
}

/* Both maps and their difference share one scale, so that a small error looks small. */
static bool append_maps(const struct compared_layer *layer, struct buffer *out, struct error *err)
{
    enum { LONGEST = 112 };
    int width = layer->map_width, height = layer->map_height;
    int skip = DIVIDE_UP(MAX(width, height), LONGEST);
    float low = 0, high = 0;
    for (int i = 0; i < width * height; i++) {
        low = fminf(low, fminf(layer->maps[0][i], layer->maps[1][i]));
        high = fmaxf(high, fmaxf(layer->maps[0][i], layer->maps[1][i]));
    }
    uint8_t pixels[LONGEST * LONGEST];
    struct image image = {DIVIDE_UP(width, skip), DIVIDE_UP(height, skip), 1, pixels};
    for (int map = 0; map < 3; map++) {
        for (int i = 0; i < image.width * image.height; i++) {
            int at = (i / image.width * width + i % image.width) * skip;
            float value = map < 2 ? layer->maps[map][at] - low
                                  : fabsf(layer->maps[0][at] - layer->maps[1][at]);
            pixels[i] = (uint8_t)fminf(fmaxf(255 * value / fmaxf(high - low, 1e-9f), 0), 255);
        }
        if (!append_picture(&image, out, err))
            return false;
    }
    return true;
}

static bool append_row(const struct compared_layer *layer, int row, struct buffer *out,
                       struct error *err)
{
    const struct tensor *tensor = &layer->traced->tensor;
    buffer_printf(out, "<tr id=row%d class=%s><td><b>", row, compared_verdict_name(layer->verdict));
    append_escaped(out, compared_label(layer).text);
    buffer_printf(out, "</b><br><small>" SHAPE_FORMAT " %s", SHAPE_ARGS(tensor->shape),
                  dtype_name(tensor->dtype));
    if (tensor->shape.h > 1)
        buffer_printf(out, ", showing channel %d", layer->evidence.channel);
    buffer_printf(out, "</small><br>");
    append_escaped(out, layer->reason ? layer->reason : compared_verdict_name(layer->verdict));
    const double shares[] = {layer->error, layer->inherited, layer->added, layer->saturated};
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        buffer_printf(out, isnan(shares[i]) ? "<td>-" : "<td>%.2f%%", 100 * shares[i]);
    return append_maps(layer, out, err);
}

bool comparison_format_html(const struct comparison *comparison, const char *const names[2],
                            struct buffer *out, struct error *err)
{
    bool fault = comparison->first_fault >= 0;
    struct buffer summary = {0};
    comparison_summarise(comparison, &summary);
    out->failed |= summary.failed;
    buffer_printf(out, "%s<h1>", page_head);
    append_escaped(out, names[1]);
    buffer_printf(out, " <small>against</small> ");
    append_escaped(out, names[0]);
    buffer_printf(out, "</h1>\n<p class='finding%s'>", fault ? " fault" : "");
    append_escaped(out, buffer_text(&summary));
    buffer_free(&summary);
    if (fault) {
        buffer_printf(out, "<br><b>Remedy:</b> ");
        append_escaped(out, comparison->layers[comparison->first_fault].remedy);
        buffer_printf(out, ". <a href='#row%d'>See its maps</a>", comparison->first_fault);
    }
    buffer_printf(out, "</p>\n");
    append_chart(comparison, out);
    buffer_printf(out, "<table><thead><tr><th>Layer<th>Error<th>Inherited<th>Added<th>Saturated"
                       "<th>Reference<th>Under test<th>Difference</thead>\n");
    for (int i = 0; i < comparison->count; i++)
        if (!append_row(&comparison->layers[i], i, out, err))
            return false;
    buffer_printf(out, "</table></html>\n");
    return buffer_check(out, err);
}
