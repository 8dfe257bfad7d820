pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson>=2.13)

tidld_library(tidld_base FOLDERS . USES PkgConfig::JANSSON unistring Threads::Threads m)
