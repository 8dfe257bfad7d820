tidld_library(tidld_package FOLDERS . USES tidld_verify tidld_pictures)
