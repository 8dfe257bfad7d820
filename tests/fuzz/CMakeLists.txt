# Each targets/NAME.c defines NAME_target. All of them go into one program, to be linked once.
file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
if(NOT TIDLD_HTTP)
    list(FILTER targets EXCLUDE REGEX "/http\\.c$")
    set_source_files_properties(targets/http.c PROPERTIES HEADER_FILE_ONLY ON)
endif()
list(TRANSFORM targets REPLACE ".*/(.*)\\.c$" "X(\\1)")
list(JOIN targets " " targets)
set_source_files_properties(registry.c PROPERTIES COMPILE_DEFINITIONS "FUZZ_TARGETS=${targets}")

tidld_library(tidld_fuzz FOLDERS . rigs targets
              USES tidld_c66x tidld_daemon tidld_cli tidld_test_support)

add_executable(fuzz-replay programs/replay.c)
target_link_libraries(fuzz-replay PRIVATE tidld_fuzz)
add_test(NAME fuzz_replay COMMAND fuzz-replay ${CMAKE_CURRENT_SOURCE_DIR}/regressions)
set_tests_properties(fuzz_replay PROPERTIES TIMEOUT 600)

if(TIDLD_SANITIZE MATCHES fuzzer)
    add_executable(fuzz programs/fuzz.c)
    target_link_libraries(fuzz PRIVATE tidld_fuzz -fsanitize=fuzzer)
else()
    add_library(tidld_fuzz_entry OBJECT programs/fuzz.c) # so that every build compiles it
endif()
