// Runs a batch of random programs on the host: host PROGRAMS RESULT_WORDS <inputs >results.
// Each work-item is a coroutine, and a barrier passes the turn to the next.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

void host_item(unsigned program, unsigned item, const uint64_t* in, uint64_t* out, uint64_t* shared);

static _Alignas(16) uint64_t in[1 << 16], shared[2 * ITEMS];
static uint64_t* out;
static char stacks[ITEMS][1 << 17];
static ucontext_t scheduler, items[ITEMS];
static unsigned program, item, finished;

void host_barrier(void) { swapcontext(&items[item], &scheduler); }

static void run_item(void) {
  host_item(program, item, in, out, shared);
  ++finished;
}

int main(int argc, char** argv) {
  if (argc != 3 || fread(in, sizeof *in, sizeof in / sizeof *in, stdin) == 0) return 2;
  const size_t programs = atol(argv[1]), words = atol(argv[2]);
  out = calloc(words, sizeof *out);

  for (program = 0; program < programs; ++program) {
    for (item = 0; item < ITEMS; ++item) {
      getcontext(&items[item]);
      items[item].uc_stack = (stack_t){.ss_sp = stacks[item], .ss_size = sizeof stacks[item]};
      items[item].uc_link = &scheduler;
      makecontext(&items[item], run_item, 0);
    }
    for (finished = 0; finished < ITEMS;) {
      for (item = 0; item < ITEMS; ++item) swapcontext(&scheduler, &items[item]);
    }
  }
  return fwrite(out, sizeof *out, words, stdout) != words;
}
