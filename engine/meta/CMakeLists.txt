tidld_library(tidld_meta FOLDERS . USES tidld_engine tidld_image tidld_tail)
