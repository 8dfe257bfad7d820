tidld_library(tidld_postprocess FOLDERS . USES tidld_meta)
