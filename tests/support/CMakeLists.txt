tidld_library(tidld_test_support FOLDERS . USES tidld_engine PkgConfig::CMOCKA)
