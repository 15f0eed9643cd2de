lanewise_part(timing USES runtime)
