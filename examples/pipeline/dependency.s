// The third instruction needs the first one's result. Compare:
//   lanewise pipeline dependency.s --gpu cdna2                  issues at 0, 4, 8, 12
//   lanewise pipeline dependency.s --gpu rdna2                  0, 1, 5, 6
//   lanewise pipeline dependency.s --gpu rdna2 --wave-size 64   0, 2, 5, 7
v_add_f32 v4, v0, v1
v_fmac_f32 v2, v0, v1
v_mul_f32 v2, v4, 2.0
v_sub_f32 v5, v4, v1
