lanewise_part(semantics USES isa ir)
