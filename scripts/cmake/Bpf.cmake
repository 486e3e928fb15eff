find_package(PkgConfig REQUIRED)
pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf>=1.1)
find_program(BPF_CLANG NAMES clang clang-19 REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

# add_bpf_skeleton(NAME): the target NAME_skeleton, which offers bpf/NAME.bpf.c as <NAME.skel.h>.
# The programs declare the kernel types they use, so the build needs no kernel's BTF.
function(add_bpf_skeleton name)
    set(out ${CMAKE_CURRENT_BINARY_DIR}/skeleton)
    file(MAKE_DIRECTORY ${out})
    list(TRANSFORM libbpf_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
    add_custom_command(
        OUTPUT ${out}/${name}.skel.h
        COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall -Werror -D__TARGET_ARCH_x86
                ${includes} -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
                -MD -MF ${out}/${name}.d -MT ${out}/${name}.skel.h
                -c ${PROJECT_SOURCE_DIR}/bpf/${name}.bpf.c -o ${out}/${name}.dwarf.o
        COMMAND ${BPFTOOL} gen object ${out}/${name}.bpf.o ${out}/${name}.dwarf.o
        COMMAND ${BPFTOOL} gen skeleton ${out}/${name}.bpf.o name ${name}_bpf > ${out}/${name}.skel.h
        DEPENDS ${PROJECT_SOURCE_DIR}/bpf/${name}.bpf.c
        DEPFILE ${out}/${name}.d)
    add_library(${name}_skeleton INTERFACE ${out}/${name}.skel.h)
    target_include_directories(${name}_skeleton SYSTEM INTERFACE ${out})
    target_include_directories(${name}_skeleton INTERFACE ${PROJECT_SOURCE_DIR})
    target_link_libraries(${name}_skeleton INTERFACE PkgConfig::libbpf)
endfunction()
