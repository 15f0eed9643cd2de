lanewise_part(isa USES target LLVM AMDGPUDisassembler AMDGPUDesc AMDGPUInfo MCDisassembler)
