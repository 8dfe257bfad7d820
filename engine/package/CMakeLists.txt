tidld_library(tidld_package FOLDERS . USES tidld_engine tidld_image tidld_json)
