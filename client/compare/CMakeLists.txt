tidld_library(tidld_compare FOLDERS . USES tidld_package tidld_place tidld_import PkgConfig::SODIUM)
