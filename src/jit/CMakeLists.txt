lanewise_part(jit USES ir machine)
