// On GCN a wave issues one instruction every four cycles, so alone it leaves its SIMD idle half the time here. Scalar
// and vector instructions issue together only from different waves: a second one runs in the gaps, almost for free.
//   lanewise pipeline scalar_mix.s --gpu r9-380
//   lanewise pipeline scalar_mix.s --gpu r9-380 --wave-count 2 --same-simd
.rept 4
  v_mad_f32 v0, v1, v2, v0
  s_add_u32 s0, s0, 1
.endr
