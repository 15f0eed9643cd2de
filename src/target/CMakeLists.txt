lanewise_part(target USES base)
