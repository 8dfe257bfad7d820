tidld_library(tidld_place FOLDERS . USES tidld_engine m)
add_subdirectory(../dsp dsp)
