; A snippet for RDNA: each lane ends with the sum of v0 in the lanes up to its own, within its row of 16.
;   lanewise run examples/prefix_sum.s --set v0=lane
v_add_nc_u32 v0, v0, v0 row_shr:1 bound_ctrl:1
v_add_nc_u32 v0, v0, v0 row_shr:2 bound_ctrl:1
v_add_nc_u32 v0, v0, v0 row_shr:4 bound_ctrl:1
v_add_nc_u32 v0, v0, v0 row_shr:8 bound_ctrl:1
