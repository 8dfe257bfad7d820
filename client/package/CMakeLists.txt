tidld_library(tidld_package FOLDERS . USES tidld_meta)
