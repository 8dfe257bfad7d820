pkg_check_modules(TURBOJPEG REQUIRED IMPORTED_TARGET GLOBAL libturbojpeg)
pkg_check_modules(PNG REQUIRED IMPORTED_TARGET GLOBAL libpng)

tidld_library(tidld_image FOLDERS . USES tidld_base PkgConfig::TURBOJPEG PkgConfig::PNG m)
