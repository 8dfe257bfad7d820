pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET msgpack-c msgpack)

tidld_library(tidld_proto FOLDERS . USES tidld_base PkgConfig::MSGPACK)
tidld_library(tidld_proto_json FOLDERS json USES tidld_proto m)
