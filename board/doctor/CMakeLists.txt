tidld_library(tidld_doctor FOLDERS . USES tidld_remoteproc tidld_ti_opencl)
