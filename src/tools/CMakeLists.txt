lanewise_part(tools USES launch check profile trace debug)
