tidld_library(tidld_engine FOLDERS . model kernels kernels/reference kernels/vector run sample sim USES tidld_base)

tidld_add_folders(place image package import compare)
