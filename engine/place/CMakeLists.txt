tidld_library(tidld_place FOLDERS . USES tidld_dsp m)
