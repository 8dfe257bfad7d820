tidld_library(tidld_draw FOLDERS . USES tidld_image)
set_source_files_properties(canvas.c PROPERTIES COMPILE_OPTIONS -O3)
