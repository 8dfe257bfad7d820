pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET msgpack-c msgpack)
pkg_check_modules(BASE64 REQUIRED IMPORTED_TARGET GLOBAL stringencoders>=v3.10)

tidld_library(tidld_proto FOLDERS . USES tidld_base PkgConfig::MSGPACK)
tidld_library(tidld_proto_json FOLDERS json USES tidld_proto PkgConfig::BASE64 m)
