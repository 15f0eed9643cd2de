lanewise_part(base LLVM Support LIBRARIES fmt::fmt Threads::Threads)
