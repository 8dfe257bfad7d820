cmake_minimum_required(VERSION 3.16)
project(tidld VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Inference daemon for TIDL networks on TI's TDA2 and AM57x")

option(TIDLD_HTTP "Build the daemon's HTTP server and dashboard" ON)
option(TIDLD_TESTS "Build the tests and benchmarks" OFF)
option(TIDLD_WERROR "Treat compiler warnings as errors" OFF)
set(TIDLD_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 TIDLD_VERSION="${PROJECT_VERSION}")
# Fused multiply-adds would make SoftMax and DetectionOutput differ between processors.
add_compile_options(-ffp-contract=off -ffunction-sections -fdata-sections -fstack-protector-strong
                    -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
                    -Wformat=2 -Wno-format-nonliteral -Wno-missing-field-initializers
                    $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
                    $<$<BOOL:${TIDLD_WERROR}>:-Werror>)
add_link_options(LINKER:--gc-sections LINKER:--as-needed LINKER:-z,relro)
if(TIDLD_SANITIZE)
    add_compile_options(-fsanitize=${TIDLD_SANITIZE} -fno-sanitize-recover=all -O1 -g1
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${TIDLD_SANITIZE})
endif()

# tidld_library(NAME FOLDERS folder... [USES library...]): a static library of the folders' sources.
# A main.c belongs to its program and is left out.
function(tidld_library name)
    cmake_parse_arguments(ARG "" "" "FOLDERS;USES" ${ARGN})
    list(TRANSFORM ARG_FOLDERS APPEND /*.c)
    file(GLOB sources CONFIGURE_DEPENDS ${ARG_FOLDERS})
    list(FILTER sources EXCLUDE REGEX "/main\\.c$")
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC ${ARG_USES})
endfunction()

add_subdirectory(base)
add_subdirectory(proto)
add_subdirectory(engine)
add_subdirectory(board)
add_subdirectory(daemon)
add_subdirectory(client)
add_subdirectory(deploy)
if(TIDLD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
