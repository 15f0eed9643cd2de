lanewise_part(check USES launch)
