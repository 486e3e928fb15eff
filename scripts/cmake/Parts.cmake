# add_part(NAME DEPENDENCY...): every source in this folder, as the static library rdt_NAME.
function(add_part name)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
    list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
    add_library(rdt_${name} STATIC ${sources})
    target_include_directories(rdt_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(rdt_${name} PUBLIC ${ARGN})
endfunction()
