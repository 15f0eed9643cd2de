lanewise_part(tools USES launch profile)
