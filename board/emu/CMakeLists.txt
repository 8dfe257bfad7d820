add_subdirectory(c66x)

tidld_library(tidld_emu FOLDERS . USES tidld_c66x tidld_firmware tidld_remoteproc)

add_executable(tidld-emu main.c)
target_link_libraries(tidld-emu PRIVATE tidld_emu)
install(TARGETS tidld-emu)
