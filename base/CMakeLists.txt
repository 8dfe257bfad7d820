tidld_library(tidld_base FOLDERS . USES Threads::Threads m)
