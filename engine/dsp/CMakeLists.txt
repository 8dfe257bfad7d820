tidld_library(tidld_dsp FOLDERS . USES tidld_engine)
