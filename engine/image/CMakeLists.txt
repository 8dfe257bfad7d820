pkg_check_modules(JPEG REQUIRED IMPORTED_TARGET GLOBAL libjpeg>=2.0)
pkg_check_modules(PNG REQUIRED IMPORTED_TARGET GLOBAL libpng>=1.6)

tidld_library(tidld_image FOLDERS . USES tidld_engine PkgConfig::JPEG PkgConfig::PNG yuv m)
set_source_files_properties(fit.c resize.c yuv.c PROPERTIES COMPILE_OPTIONS -O3)
