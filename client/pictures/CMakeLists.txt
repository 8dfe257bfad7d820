pkg_check_modules(PICTURE_CODECS REQUIRED IMPORTED_TARGET GLOBAL libtiff-4>=4.5 libwebp>=1.0
                  libwebpdemux>=1.0 stb)

tidld_library(tidld_pictures FOLDERS . USES tidld_image PkgConfig::PICTURE_CODECS)
