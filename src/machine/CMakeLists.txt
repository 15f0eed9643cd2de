lanewise_part(machine USES target isa ir semantics)
