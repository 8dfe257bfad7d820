/* Prints the regions of interest on a pipeline's first buffer: print-regions PIPELINE */
#include <gst/video/video.h>

int main(int argc, char **argv)
{
    gst_init(&argc, &argv);
    g_autofree char *text = g_strconcat(argv[1], " ! fakesink name=sink", NULL);
    GstElement *pipeline = gst_parse_launch(text, NULL);
    gst_element_set_state(pipeline, GST_STATE_PAUSED);
    if (gst_element_get_state(pipeline, NULL, NULL, GST_CLOCK_TIME_NONE) !=
        GST_STATE_CHANGE_SUCCESS)
        return 1;
    GstSample *sample;
    g_object_get(gst_bin_get_by_name(GST_BIN(pipeline), "sink"), "last-sample", &sample, NULL);
    GstBuffer *buffer = gst_sample_get_buffer(sample);
    GType type = GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE;
    gpointer state = NULL;
    for (GstMeta *meta; (meta = gst_buffer_iterate_meta_filtered(buffer, &state, type));) {
        GstVideoRegionOfInterestMeta *region = (GstVideoRegionOfInterestMeta *)meta;
        GstStructure *class = gst_video_region_of_interest_meta_get_param(region, "classification");
        g_print("%s %u %u %u %u %s\n", g_quark_to_string(region->roi_type), region->x, region->y,
                region->w, region->h, class ? gst_structure_get_string(class, "label") : "-");
    }
    gst_element_set_state(pipeline, GST_STATE_NULL);
    return 0;
}
