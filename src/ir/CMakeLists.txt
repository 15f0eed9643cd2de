lanewise_part(ir USES base)
