tidld_library(tidld_board FOLDERS . USES tidld_engine)

add_subdirectory(firmware)
add_subdirectory(remoteproc)
add_subdirectory(emu)
add_subdirectory(ti_opencl)
add_subdirectory(doctor)
