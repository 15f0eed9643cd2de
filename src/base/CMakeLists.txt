lanewise_part(base LIBRARIES fmt::fmt Threads::Threads)
