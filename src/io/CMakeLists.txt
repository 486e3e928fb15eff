find_package(PkgConfig REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)

add_part(io rdt_records PRIVATE PkgConfig::isal)
