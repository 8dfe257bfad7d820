add_subdirectory(a15)
add_subdirectory(peers)

add_executable(bench_scheduler bench_scheduler.c)
target_link_libraries(bench_scheduler PRIVATE tidld_scheduler)

add_executable(bench_preprocess bench_preprocess.c)
target_link_libraries(bench_preprocess PRIVATE tidld_image)

add_executable(bench_client bench_client.c)
target_link_libraries(bench_client PRIVATE tidld_base libtidld)
