tidld_library(tidld_place FOLDERS . USES tidld_dsp m)
add_subdirectory(../dsp dsp)
