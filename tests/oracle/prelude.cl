// What the random programs are written with. It means the same on the host and on a GPU, and leaves nothing undefined.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef uchar uchar4 __attribute__((ext_vector_type(4)));
typedef short short2 __attribute__((ext_vector_type(2)));
typedef ushort ushort2 __attribute__((ext_vector_type(2)));
typedef uint uint4 __attribute__((ext_vector_type(4)));
typedef half half2 __attribute__((ext_vector_type(2)));
typedef float float2 __attribute__((ext_vector_type(2)));

#define ELEMENTWISE(function, ...) __builtin_elementwise_##function(__VA_ARGS__)
#define DIVISOR(T, x) ({ T divisor = (x); divisor == 0 || divisor == (T)-1 ? (T)7 : divisor; })
#define TO_INTEGER(T, F, x, least, most) ({ F real = (x); (T)(real > least && real < most ? (T)real : 1); })
// Neither the sign of a NaN nor its payload is specified.
#define BITS(U, F, x) ({ F real = (x); real != real ? (U)1 : __builtin_astype(real, U); })

#define INPUT(T, row, column) (*(global const T*)&in[(row) * ITEMS + (column)])
#define OUTPUT(T, row, column) (*(global T*)&out[(row) * ITEMS + (column)])
#define SHARED(T, column) (*(local T*)&shared[2 * (column)])

#define PARAMETERS uint item, global const ulong *restrict in, global ulong *restrict out, local ulong *shared
#define CALLED static __attribute__((noinline))

#ifdef __AMDGCN__
#define PROGRAM static inline __attribute__((always_inline)) void
#define BARRIER()                                        \
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); \
  __builtin_amdgcn_s_barrier();                          \
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup")

PROGRAM run_item(uint program, PARAMETERS);

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void batch(global const ulong* restrict in,
                                                                     global ulong* restrict out) {
  local ulong shared[2 * ITEMS] __attribute__((aligned(16)));
  run_item(__builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workitem_id_x(), in, out, shared);
}
#else
#define PROGRAM static void
void host_barrier(void);
#define BARRIER() host_barrier()

PROGRAM run_item(uint program, PARAMETERS);

void host_item(uint program, PARAMETERS) { run_item(program, item, in, out, shared); }
#endif
