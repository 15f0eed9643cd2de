lanewise_part(runtime USES machine interpreter jit)
