tidld_library(tidld_draw FOLDERS . USES tidld_image)
