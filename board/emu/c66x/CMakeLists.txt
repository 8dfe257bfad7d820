tidld_library(tidld_c66x FOLDERS . isa memory USES tidld_base)
