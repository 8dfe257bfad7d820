pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET GLOBAL libsodium>=1.0.14)

tidld_library(tidld_verify FOLDERS . USES tidld_postprocess PkgConfig::SODIUM)
