lanewise_part(profile USES launch timing)
