pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c>=1.3)
# The host's, also in a cross build. Newer protobuf-c has only a plugin for protoc.
find_program(PROTOC NAMES protoc-c protoc NO_CMAKE_FIND_ROOT_PATH)
find_program(PROTOC_PLUGIN NAMES protoc-c protoc-gen-c NO_CMAKE_FIND_ROOT_PATH)
if(NOT PROTOC OR NOT PROTOC_PLUGIN)
    message(FATAL_ERROR "protoc-c, or protoc with protoc-gen-c, is missing; install "
                        "protobuf-c-compiler")
endif()
if(NOT PROTOC STREQUAL PROTOC_PLUGIN)
    set(plugin --plugin=protoc-gen-c=${PROTOC_PLUGIN})
endif()

# Readers for the binary formats, generated from FORMAT/FORMAT.proto.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB schemas CONFIGURE_DEPENDS */*.proto)
add_library(tidld_schemas STATIC)
foreach(schema ${schemas})
    get_filename_component(name ${schema} NAME_WE)
    get_filename_component(folder ${schema} DIRECTORY)
    add_custom_command(OUTPUT ${generated}/${name}.pb-c.c ${generated}/${name}.pb-c.h
                       COMMAND ${PROTOC} ${plugin} --proto_path=${folder} --c_out=${generated}
                               ${schema}
                       DEPENDS ${schema} VERBATIM)
    target_sources(tidld_schemas PRIVATE ${generated}/${name}.pb-c.c)
endforeach()
target_include_directories(tidld_schemas SYSTEM PUBLIC ${generated})
target_link_libraries(tidld_schemas PUBLIC PkgConfig::PROTOBUF_C)

tidld_library(tidld_import FOLDERS . graph float frontend caffe onnx tflite tail passes quantise
              USES tidld_engine tidld_image tidld_tail tidld_package tidld_place tidld_schemas
                   tidld_verify tidld_pictures PkgConfig::SODIUM m)
# Loops with comparisons become vectors only if a comparison may not trap. Results are the same.
# A sanitizer's checks in the unrolled tiles would take minutes to compile.
if(TIDLD_SANITIZE)
    set_source_files_properties(float/convolution.c PROPERTIES COMPILE_DEFINITIONS UNROLLED=)
else()
    set_source_files_properties(float/convolution.c float/gradient.c float/nodes.c quantise/batch.c
                                quantise/moments.c quantise/observe.c quantise/profile.c
                                quantise/refit.c quantise/sensitivity.c quantise/windows.c
                                PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
endif()
