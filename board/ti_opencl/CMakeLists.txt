tidld_library(tidld_ti_opencl FOLDERS . USES tidld_remoteproc)

file(GLOB worker_sources CONFIGURE_DEPENDS worker/*.c)
add_executable(tidld-ti-worker ${worker_sources})
target_link_libraries(tidld-ti-worker PRIVATE tidld_ti_opencl ${CMAKE_DL_LIBS})
install(TARGETS tidld-ti-worker)
