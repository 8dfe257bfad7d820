pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET msgpack-c msgpack)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

tidld_library(proto FOLDERS . USES base PkgConfig::MSGPACK)
tidld_library(proto_json FOLDERS json USES proto PkgConfig::JANSSON m)
