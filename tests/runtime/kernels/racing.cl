// The first workgroup keeps changing a word. The second looks it up in a table of indices, and so must find it again.
kernel void look_up(global int* wrong, global int* word, global int* table, int trips) {
  int lane = __builtin_amdgcn_workitem_id_x(), count = 0;
  if (__builtin_amdgcn_workgroup_id_x() == 0) {
    for (int i = 0; i < 2 * trips; ++i) *(volatile global int*)word = i & 1;
    return;
  }
#pragma nounroll
  for (int i = 0; i < trips; ++i) {
    __asm volatile("" ::: "memory");
    int index = *word * 32 + lane;
    count += table[index] != index;
  }
  wrong[lane] = count;
}
