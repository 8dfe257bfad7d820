add_subdirectory(peers)

add_executable(bench_scheduler bench_scheduler.c)
target_link_libraries(bench_scheduler PRIVATE tidld_scheduler)

add_executable(bench_jpeg bench_jpeg.c)
target_link_libraries(bench_jpeg PRIVATE tidld_image)
