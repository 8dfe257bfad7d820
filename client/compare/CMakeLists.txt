pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET GLOBAL libsodium>=1.0.14)

tidld_library(tidld_compare FOLDERS . USES tidld_package tidld_place tidld_import PkgConfig::SODIUM)
