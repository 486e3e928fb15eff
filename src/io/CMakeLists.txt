find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)

add_part(io rdt_records PRIVATE ZLIB::ZLIB PkgConfig::isal)
