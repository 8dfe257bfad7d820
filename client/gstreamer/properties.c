/* The element's properties, from one table. */
#include "client/gstreamer/element.h"

#define AT(field) offsetof(GstTidldInfer, field)
static const struct property {
    const char *name, *help;
    size_t offset;
    GType type;
    double least, most, usual;
} properties[] = {
    {"server", "tcp://HOST:PORT or ipc://PATH; by default $TIDLD_SERVER, or the local daemon",
     AT(server), G_TYPE_STRING},
    {"model", "A served model, or several between commas; by default the daemon's only one",
     AT(model), G_TYPE_STRING},
    {"camera", "The source's name, for a fair share, its own statistics and published results",
     AT(camera), G_TYPE_STRING},
    {"then", "A second model, for each box that the first finds", AT(then), G_TYPE_STRING},
    {"priority", "Higher goes first", AT(priority), G_TYPE_INT, -1000, 1000},
    {"top", "How many classes to report", AT(top), G_TYPE_INT, 1, 100000, 5},
    {"threshold", "The lowest score of a box", AT(threshold), G_TYPE_DOUBLE, 0, 1, 0.25},
    {"draw", "Draw the results on the frames", AT(draw), G_TYPE_BOOLEAN},
    {"in-flight", "Frames on their way at once; 0 is one for a live source, and else two a core",
     AT(in_flight), G_TYPE_INT, 0, MAX_IN_FLIGHT},
};
#undef AT

static GParamSpec *spec_of(const struct property *row)
{
    GParamFlags flags =
        G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY;
    const char *name = row->name;
    switch (row->type) {
    case G_TYPE_STRING:
        return g_param_spec_string(name, name, row->help, NULL, flags);
    case G_TYPE_INT:
        return g_param_spec_int(name, name, row->help, (int)row->least, (int)row->most,
                                (int)row->usual, flags);
    case G_TYPE_DOUBLE:
        return g_param_spec_double(name, name, row->help, row->least, row->most, row->usual, flags);
    default:
        return g_param_spec_boolean(name, name, row->help, FALSE, flags);
    }
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    const struct property *row = &properties[id - 1];
    void *place = (char *)object + row->offset;
    if (GST_STATE(object) > GST_STATE_READY) {
        g_warning("tidldinfer's %s cannot change while it runs; set it to READY first", spec->name);
    } else if (row->type == G_TYPE_STRING) {
        g_free(*(char **)place);
        *(char **)place = g_value_dup_string(value);
    } else if (row->type == G_TYPE_DOUBLE) {
        *(double *)place = g_value_get_double(value);
    } else {
        *(int *)place =
            row->type == G_TYPE_INT ? g_value_get_int(value) : g_value_get_boolean(value);
    }
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    (void)spec;
    const struct property *row = &properties[id - 1];
    const void *place = (const char *)object + row->offset;
    if (row->type == G_TYPE_STRING)
        g_value_set_string(value, *(char *const *)place);
    else if (row->type == G_TYPE_DOUBLE)
        g_value_set_double(value, *(const double *)place);
    else
        (row->type == G_TYPE_INT ? g_value_set_int : g_value_set_boolean)(value,
                                                                          *(const int *)place);
}

void properties_free(GObject *object)
{
    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++)
        if (properties[i].type == G_TYPE_STRING)
            g_free(G_STRUCT_MEMBER(char *, object, properties[i].offset));
}

void properties_install(GObjectClass *class)
{
    class->set_property = set_property;
    class->get_property = get_property;
    for (guint i = 0; i < G_N_ELEMENTS(properties); i++)
        g_object_class_install_property(class, i + 1, spec_of(&properties[i]));
}
