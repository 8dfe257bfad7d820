add_subdirectory(peers)

add_executable(bench_scheduler bench_scheduler.c)
target_link_libraries(bench_scheduler PRIVATE tidld_scheduler)
