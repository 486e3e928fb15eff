find_package(PkgConfig REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-pull)

add_part(serve rdt_client PkgConfig::prometheus)
