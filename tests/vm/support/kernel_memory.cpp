#include "vm/support/kernel_memory.h"

#include <elf.h>
#include <unistd.h>

#include <fstream>

#include "base/file.h"
#include "vm/support/check.h"

namespace rdt::vm {
namespace {

template <class T>
T read_at(const Fd& core, uint64_t offset) {
    T value{};
    if (pread(core.get(), &value, sizeof value, static_cast<off_t>(offset)) != sizeof value)
        must<void>(fail_errno("read /proc/kcore"));
    return value;
}

}  // namespace

uint64_t kernel_address(std::string_view symbol) {
    const std::string ending = fmt::format(" {}", symbol);
    std::ifstream symbols("/proc/kallsyms");
    for (std::string line; std::getline(symbols, line);) {
        if (line.ends_with(ending)) return std::stoull(line, nullptr, 16);
    }
    throw std::runtime_error(fmt::format("the kernel has no symbol {}", symbol));
}

uint32_t read_kernel_u32(uint64_t address) {
    const Fd core = must(open_file("/proc/kcore", O_RDONLY));
    const auto header = read_at<Elf64_Ehdr>(core, 0);
    for (size_t index = 0; index < header.e_phnum; ++index) {
        const auto part = read_at<Elf64_Phdr>(core, header.e_phoff + (index * header.e_phentsize));
        if (part.p_type == PT_LOAD && address - part.p_vaddr < part.p_filesz)
            return read_at<uint32_t>(core, part.p_offset + (address - part.p_vaddr));
    }
    throw std::runtime_error(fmt::format("/proc/kcore does not hold {:#x}", address));
}

}  // namespace rdt::vm
