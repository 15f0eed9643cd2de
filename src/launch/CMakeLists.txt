lanewise_part(launch USES runtime object toolchain report capture)
