pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

tidld_library(tidld_package FOLDERS . USES tidld_engine tidld_image PkgConfig::JANSSON)
