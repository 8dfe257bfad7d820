# The drivers over the plain twins of their loops, for a host. The firmware has loops/ instead.
tidld_library(tidld_dsp_kernels FOLDERS . twins USES tidld_dsp)
