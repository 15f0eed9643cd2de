lanewise_part(interpreter USES ir machine)
