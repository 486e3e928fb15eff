# The interfaces are headers alone. linux/ implements them, and is all that calls the kernel.
add_subdirectory(linux)
