# The portable part. Whoever links it defines platform.h; build.sh does so for the C66x.
tidld_library(tidld_firmware FOLDERS . runtime USES tidld_engine)
