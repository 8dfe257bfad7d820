pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

tidld_library(tidld_base FOLDERS . USES PkgConfig::JANSSON unistring Threads::Threads m)
