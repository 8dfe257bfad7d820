tidld_library(tidld_scheduler FOLDERS . ../stats USES tidld_place Threads::Threads)
