pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

tidld_library(tidld_base FOLDERS . USES Threads::Threads m)
tidld_library(tidld_json FOLDERS json USES tidld_base PkgConfig::JANSSON)
